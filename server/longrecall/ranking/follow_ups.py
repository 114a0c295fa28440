"""What a query such as "and how much was it?" borrows from the turns before it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from longrecall.messages import Message
from longrecall.ranking.wording import ASKING
from longrecall.words import words_of

_TURNS, _CHARACTERS, _WORDS = 3, 200, 12
_MOST_OWN_WORDS = 2
_HINT = 0.2

_POINTS = re.compile(
    r"\b(?:it|its|they|them|their|he|him|his|she|her|there|one|ones)\b"
    r"|\b(?:that|this|those|these)\b(?P<noun> \w+)?"
)
_GOES_ON = re.compile(r"\W*(?:and|but|so|also|what about|how about)\b")
_ASPECTS = ASKING.union(words_of("price cost pay name call date time size take mean work").stems)


class Loan(NamedTuple):
    text: str
    emphasis: dict[int, float]


def borrow(query: str, own: Collection[int], recent: Sequence[Message]) -> Loan:
    """`own` are the query's words. A query with a subject of its own borrows little or nothing."""
    subject = set(own) - _ASPECTS
    if not recent or len(subject) > _MOST_OWN_WORDS:
        return Loan("", {})
    spoken = (message.text for message in recent if message.role in ("user", "assistant"))
    turns = [text[:_CHARACTERS] for text in spoken if text and text != query][-_TURNS:]
    lowered = query.lower()
    points = any(_lacks_noun(found) for found in _POINTS.finditer(lowered))
    if points or not own or (not subject and _GOES_ON.match(lowered)):
        return Loan(" ".join(turns), _words_of(turns, own, 1.0))
    return Loan("", _words_of(turns, own, _HINT) if _GOES_ON.match(lowered) else {})


def _lacks_noun(pointer: re.Match[str]) -> bool:
    return _ASPECTS.issuperset(words_of(pointer["noun"] or "").stems)


def _words_of(turns: Sequence[str], own: Collection[int], most: float) -> dict[int, float]:
    """The subject is in the words that the turns share, and failing that in the newest turn."""
    turns_with = Counter(
        word
        for turn in reversed(turns)
        for word in dict.fromkeys(words_of(turn).stems)
        if word not in own and word not in ASKING
    )
    return {word: most if n > 1 else most / 3 for word, n in turns_with.most_common(_WORDS)}
