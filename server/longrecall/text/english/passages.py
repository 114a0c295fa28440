"""What the wording of a passage says about it. A few common words of other languages count too."""

import re

from longrecall.text.flags import Flag


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_SMALL_TALK = _set(
    "thanks thank thx ty cheers ok okay alright cool great good nice perfect awesome wow lol haha "
    "hi hello hey bye goodbye welcome hmm got noted yo morning afternoon evening night "
    "danke hallo merci bonjour gracias hola спасибо привет 谢谢 你好 ありがとう 감사합니다"
)
_WITH_SMALL_TALK = _SMALL_TALK | _set(
    "very much so a lot you that s thats all it sounds see later many really "
    "appreciate appreciated helps helpful how are there oh again for the your help"
)
_BY_WORD = {
    Flag.FIRST_PERSON: _set("i my me we our"),
    Flag.LASTING: _set("always never prefer favorite favourite allergic hate"),
    Flag.NUMBER: _set("two three four five six seven eight nine ten twelve dozen twice hundred"),
    Flag.MONEY: _set("cost costs paid price priced spent dollars euros pounds bucks eur usd"),
    Flag.CHANGES: _set(
        "now nowadays anymore instead new change changed switched moved relocated migrated quit "
        "sold stopped replaced rescheduled postponed pushed cancelled canceled updated upgraded "
        "increased raised lowered reduced actually longer jetzt теперь ahora maintenant"
    ),
}
FILLERS = _set("really very just quite so the well please")
_BY_PATTERN = {
    Flag.ASKS: re.compile("[?？]"),
    Flag.NUMBER: re.compile(r"\d"),
    Flag.MONEY: re.compile("[$€£¥₹₽]"),
    Flag.NAME: re.compile(" (?<=[a-z] )[A-Z][a-z]"),
}
_PICKS = re.compile(
    r"^\W*(?:yes|yeah|yep|no|nope|sure|both|neither)\b"
    r"|\b(?:(?:first|second|third|fourth|fifth|last|middle|that|this|other) (?:one|option|idea)"
    r"|the (?:first|second|third|fourth|fifth|last|latter|former)\b(?! \w)"
    r"|(?:option|number) \w\b|go(?:ing)? (?:with|for)|i'll take|let's do)"
)
_UNMARKED_QUESTION = re.compile(
    r"(?:(?:what|when|where|who|why|how)(?:'?s| (?:is|are|was|were|do|does|did|can|should|to"
    r"|much|many|long|often))|(?:can|could|should) (?:you|u|i|we)) [^.!,\n]{1,200}"
)
_CORRECTS = re.compile(
    r"\b(?:correction|scratch that|i meant|i misspoke|my mistake|i was wrong|change of plan"
    r"|korrektur|поправка)|\b(?:update|edit|typo|oops)[:,!]"
)
_CORRECTING = _set(
    "correction scratch meant misspoke mistake wrong plan plans update edit typo oops korrektur "
    "поправка"
)
# In a long passage, a "now" or a "new" says little about a change.
_MAX_WORDS_OF_A_CHANGE = 30
_FEW_WORDS, _SHORT_WORDS = 3, 20


def flags_in(text: str, lowered: str, words: list[str]) -> int:
    """Returns the bits of every Flag but DATE. `words` are those of `lowered`."""
    distinct = set(words)
    flags: int = sum(flag for flag, pattern in _BY_PATTERN.items() if pattern.search(text))
    flags |= sum(flag for flag, cues in _BY_WORD.items() if not cues.isdisjoint(distinct))
    if len(words) > _MAX_WORDS_OF_A_CHANGE:
        flags &= ~Flag.CHANGES
    if not _CORRECTING.isdisjoint(distinct) and _CORRECTS.search(lowered):
        flags |= Flag.CORRECTS
    if text.rstrip().endswith(("?", "？")) or _UNMARKED_QUESTION.fullmatch(lowered):
        flags |= Flag.ASKS | Flag.ENDS_ASKING
    if not flags & Flag.ASKS and _is_short_answer(lowered, words):
        flags |= Flag.SHORT_ANSWER
    return flags


def is_small_talk(words: list[str]) -> bool:
    return not words or (_WITH_SMALL_TALK.issuperset(words) and not _SMALL_TALK.isdisjoint(words))


def _is_short_answer(lowered: str, words: list[str]) -> bool:
    if len(words) > _SHORT_WORDS or is_small_talk(words):
        return False
    # A whole sentence of Chinese counts as one word, so its length in bytes is checked too.
    brief = len(words) <= _FEW_WORDS and len(lowered.encode()) <= 8 * _FEW_WORDS
    return brief or bool(_PICKS.search(lowered))
