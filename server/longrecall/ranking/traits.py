"""What the ranker wants to know of a passage, worked out once, when it is written."""

import re
import struct
from enum import IntEnum
from zlib import crc32

import numpy as np

from longrecall.fields import moment_at
from longrecall.ranking.dates import Viewpoint, looks_back, mentions
from longrecall.tokens import count_tokens

TRAITS = np.dtype(
    [
        ("tokens", "<u4"),  # On a line of the recalled block.
        ("form", "<u4"),
        ("gist", "<u4"),  # A hash that ignores case, punctuation and fillers.
        ("first_day", "<i4"),  # Of the first date that it mentions, as ordinals; else 0.
        ("last_day", "<i4"),
    ]
)
_RECORD = struct.Struct("<IIIii")


class Form(IntEnum):
    """Bits of a passage's `form`."""

    ASKS = 1
    ENDS_ASKING = 2
    FIRST_PERSON = 4
    LASTING = 8
    """A preference or a standing instruction."""
    DATE = 16
    NUMBER = 32
    MONEY = 64
    NAME = 128
    LEANS = 256
    """An answer that means little without what it answers."""
    CHANGES = 512
    """It has a word such as "moved" or "now"."""
    CORRECTS = 1024
    """It says outright that it corrects something."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PLEASANT = _set(
    "thanks thank thx ty cheers ok okay alright cool great good nice perfect awesome wow lol haha "
    "hi hello hey bye goodbye welcome hmm got noted "
    "danke hallo merci bonjour gracias hola спасибо привет 谢谢 你好 ありがとう 감사합니다"
)
_PLEASANT_TOO = _PLEASANT | _set(
    "morning evening night very much so a lot you that s all it sounds see later many really "
    "appreciate appreciated helps helpful how are there oh again for the your help"
)
_BY_WORD = {
    Form.FIRST_PERSON: _set("i my me we our"),
    Form.LASTING: _set("always never prefer favorite favourite allergic hate"),
    Form.NUMBER: _set("two three four five six seven eight nine ten twelve dozen twice hundred"),
    Form.MONEY: _set("cost costs paid price priced spent dollars euros pounds bucks eur usd"),
    Form.CHANGES: _set(
        "now nowadays anymore instead new change changed switched moved relocated migrated quit "
        "sold stopped replaced rescheduled postponed pushed cancelled canceled updated upgraded "
        "increased raised lowered reduced actually longer jetzt теперь ahora maintenant"
    ),
}
_FILLERS = _set("really very just quite so the well please")
_SIGN = re.compile(r"[-+#%$€£¥?]")
_WORD = re.compile(r"\w+")
_BY_PATTERN = {
    Form.ASKS: re.compile("[?？]"),
    Form.NUMBER: re.compile(r"\d"),
    Form.MONEY: re.compile("[$€£¥₹₽]"),
    Form.NAME: re.compile(" (?<=[a-z] )[A-Z][a-z]"),
}
_PICKS = re.compile(
    r"^\W*(?:yes|yeah|yep|no|nope|sure|both|neither)\b"
    r"|\b(?:(?:first|second|third|fourth|fifth|last|middle|that|this|other) (?:one|option|idea)"
    r"|the (?:first|second|third|fourth|fifth|last|latter|former)\b(?! \w)"
    r"|(?:option|number) \w\b|go(?:ing)? (?:with|for)|i'll take|let's do)"
)
_CORRECTS = re.compile(
    r"\b(?:correction|scratch that|i meant|i misspoke|my mistake|i was wrong|change of plan"
    r"|korrektur|поправка)|\b(?:update|edit|typo|oops)[:,!]"
)
_CORRECTING = _set(
    "correction scratch meant misspoke mistake wrong plan plans update edit typo oops korrektur "
    "поправка"
)
# In a long passage a "now" or a "new" is chance.
_MOST_WORDS_OF_A_CHANGE = 30
_FEW_WORDS, _SHORT_WORDS = 3, 20


def traits_of(text: str, timestamp: int) -> bytes:
    """One record of TRAITS."""
    lowered = text.lower().replace("’", "'")
    words = _WORD.findall(lowered)
    distinct = set(words)
    form = 0
    for bit, pattern in _BY_PATTERN.items():
        if pattern.search(text):
            form |= bit
    for bit, signs in _BY_WORD.items():
        if not signs.isdisjoint(distinct):
            form |= bit
    if len(words) > _MOST_WORDS_OF_A_CHANGE:
        form &= ~Form.CHANGES
    if not _CORRECTING.isdisjoint(distinct) and _CORRECTS.search(lowered):
        form |= Form.CORRECTS
    if text.rstrip().endswith(("?", "？")):
        form |= Form.ENDS_ASKING
    if _leans(lowered, words) and not form & Form.ASKS:
        form |= Form.LEANS
    days = 0, 0
    view = Viewpoint(moment_at(timestamp).date(), looks_back(words))
    if mention := next(mentions(lowered, view), None):
        form |= Form.DATE
        days = mention.days[0].toordinal(), mention.days[1].toordinal()
    said = [word for word in words if word not in _FILLERS] + _SIGN.findall(text)
    gist = crc32(" ".join(said).encode())
    return _RECORD.pack(line_tokens(text), form, gist, *days)


def line_tokens(text: str) -> int:
    """What a text costs between its speaker and the next line of the recalled block."""
    return count_tokens(f" {text}\n")


def form_of(traits: bytes) -> int:
    return int(_RECORD.unpack(traits)[1])


def is_pleasantry(words: list[str]) -> bool:
    return not words or (_PLEASANT_TOO.issuperset(words) and not _PLEASANT.isdisjoint(words))


def _leans(lowered: str, words: list[str]) -> bool:
    if len(words) > _SHORT_WORDS or is_pleasantry(words):
        return False
    # A sentence of Chinese is one word to the pattern.
    brief = len(words) <= _FEW_WORDS and len(lowered.encode()) <= 8 * _FEW_WORDS
    return brief or bool(_PICKS.search(lowered))
