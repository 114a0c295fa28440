"""Adds the subject of the recent turns to a follow-up such as "and how much was it?"."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from longrecall.messages import Message
from longrecall.ranking.weights import WEIGHTS
from longrecall.text.english import queries
from longrecall.text.terms import words_of

_W = WEIGHTS.expansion


class QueryExpansion(NamedTuple):
    text: str
    term_weights: dict[int, float]


def expand(query: str, own: Collection[int], recent: Sequence[Message]) -> QueryExpansion:
    """`own` are the query's terms. A query with a subject of its own gains little or nothing."""
    subject = set(own) - queries.ASPECTS
    if not recent or len(subject) > _W["max_own_words"]:
        return QueryExpansion("", {})
    spoken = (message.text for message in recent if message.role in ("user", "assistant"))
    turns = [text[: int(_W["characters_per_turn"])] for text in spoken if text and text != query]
    turns, lowered = turns[-int(_W["turns"]) :], query.lower()
    continues = queries.continues(lowered)
    if queries.refers_back(lowered) or not own or (continues and not subject):
        return QueryExpansion(" ".join(turns), _terms_of(turns, own, 1.0))
    return QueryExpansion("", _terms_of(turns, own, _W["hint_weight"]) if continues else {})


def _terms_of(turns: Sequence[str], own: Collection[int], weight: float) -> dict[int, float]:
    """Terms that several turns share name the subject. Failing those, the newest turn does."""
    counts = Counter(
        term
        for turn in reversed(turns)
        for term in dict.fromkeys(words_of(turn).stems)
        if term not in own and term not in queries.ASKING
    )
    return {
        term: weight if count > 1 else weight / _W["single_turn_divisor"]
        for term, count in counts.most_common(int(_W["words"]))
    }
