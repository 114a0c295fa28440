"""Passages that stand or fall together: facts and corrections, questions and answers."""

from typing import NamedTuple

import numpy as np

from longrecall.passages import Passage
from longrecall.ranking.pool import Column, Pool
from longrecall.ranking.traits import Form, form_of

_FACTS = 3
_FACT_DEPTH = 2.5
_CORRECTIONS_OF_A_FACT = 2
# A correction's strength is its likeness to the fact, with these added.
_OF_MEANING, _IF_IT_CHANGES, _IF_IT_CORRECTS, _IF_AT_ONCE = 0.25, 0.1, 0.3, 0.3
_IF_IN_PART = -0.2
_POSSIBLE, _CERTAIN = 0.4, 0.58


class Corrections(NamedTuple):
    certain: list[int]
    """Newest first."""
    possible: list[int]


def corrections(pool: Pool, scores: Column, among: Column) -> dict[int, Corrections]:
    """For each of the best few passages, best first, those that later seem to take it back."""
    period = pool.query.period
    if (period and period.past) or not pool.query.has_subject or not among.any():
        return {}
    scores = np.where(among, scores, -np.inf)
    best = np.argsort(-scores, kind="stable")[:_FACTS].tolist()
    facts = [fact for fact in best if scores[fact] > scores[best[0]] - _FACT_DEPTH]

    corrects, changes = pool.has(Form.CORRECTS), pool.has(Form.CHANGES)
    # Another order number is another order.
    may_change = not pool.query.identifiers
    restating = (pool.coverage > 0.99) & ~pool.has(Form.ASKS) & (not pool.query.of_the_past)
    suspects = (among & (corrects | may_change & (changes | restating))).nonzero()[0]
    likeness = pool.scale.likeness(pool.vectors[facts] @ pool.vectors[suspects].T)
    corrects, changes, meaning = corrects[suspects], changes[suspects], pool.meaning[suspects]
    strengths = likeness + (_OF_MEANING * meaning + _IF_IT_CHANGES * changes)
    # With "favourite" but not "colour", it is about another favourite.
    coverage = pool.coverage[suspects]
    strengths += _IF_IN_PART * ((coverage > 0) & (coverage < pool.coverage[facts, None] - 0.01))
    if corrects.any():
        distances = suspects - np.array(facts)[:, None]
        at_once = (distances > 0) & (distances <= 2) & pool.follows[suspects]
        strengths += corrects * (_IF_IT_CORRECTS + _IF_AT_ONCE * at_once)
    restates = (likeness > 0.5) & (meaning > 0.8 * pool.meaning[facts, None])
    strengths *= (corrects | changes | restates) & ~pool.only_asks[facts, None]
    return {
        fact: _strongest(pool, fact, suspects.tolist(), row)
        for fact, row in zip(facts, strengths.tolist(), strict=True)
    }


def _strongest(pool: Pool, fact: int, suspects: list[int], strengths: list[float]) -> Corrections:
    later = [
        (strength, index)
        for strength, index in zip(strengths, suspects, strict=True)
        if strength > _POSSIBLE and _follows_from(pool.passages[index], pool.passages[fact])
    ]
    later = sorted(later, reverse=True)[:_CORRECTIONS_OF_A_FACT]
    later.sort(key=lambda each: pool.passages[each[1]].timestamp, reverse=True)
    return Corrections(
        certain=[index for strength, index in later if strength > _CERTAIN],
        possible=[index for strength, index in later if strength <= _CERTAIN],
    )


def may_correct(passage: Passage, fact: Passage) -> bool:
    marked = form_of(passage.traits) & (Form.CORRECTS | Form.CHANGES)
    return bool(marked) and _follows_from(passage, fact)


def exchange(pool: Pool, index: int, scores: Column) -> list[int]:
    """A short answer needs the message that it answers, which in turn needs the answer."""
    messages, partners = pool.messages, []
    if pool.leans[index]:
        start = messages.starts[messages.number[index - 1]]
        partners.append(int(start + scores[start:index].argmax()))
    following = messages.number[index] + 1
    if following < len(messages.starts) and pool.leans[answer := messages.starts[following]]:
        partners.append(int(answer))
    return [partner for partner in partners if pool.admitted[partner]]


def _follows_from(later: Passage, earlier: Passage) -> bool:
    same_speaker = (later.role, later.name) == (earlier.role, earlier.name)
    return same_speaker and (later.timestamp, later.sequence) > (
        earlier.timestamp,
        earlier.sequence,
    )
