"""Passages that stand or fall together: repeats, corrections, and answers with their questions."""

from typing import NamedTuple

import numpy as np

from longrecall.passages import Passage
from longrecall.ranking.pool import Column, Pool
from longrecall.ranking.traits import Form, form_of

_FACTS = 3
_FACT_DEPTH = 2.5
_CORRECTIONS_OF_A_FACT = 2
# A correction's strength is its likeness to the fact, with these added.
_OF_MEANING, _IF_IT_CHANGES, _IF_IT_CORRECTS, _IF_AT_ONCE = 0.25, 0.1, 0.25, 0.3
_POSSIBLE, _CERTAIN = 0.4, 0.58


class Corrections(NamedTuple):
    certain: list[int]
    """Newest first."""
    possible: list[int]


def echoes(pool: Pool) -> Column:
    """Which passages only ask what the query asks."""
    words = len(pool.holds)
    same_words = pool.holds.all(axis=0) & (pool.lengths <= words + 1)
    echoing: Column = same_words & pool.has(Form.ENDS_ASKING) & (words > 0)
    return echoing


def newest_copies(pool: Pool) -> Column:
    """For each passage, the newest in which its speaker says the same, in the same words."""
    columns = pool.columns
    # "The first one" says something else after each question.
    answered = pool.before(pool.traits["tokens"]) * pool.has(Form.LEANS)
    setting = pool.traits["sense"], answered, pool.in_period, pool.admitted
    said = list(
        zip(columns.words, columns.role, columns.name, *(c.tolist() for c in setting), strict=True)
    )
    newest = {said[i]: i for i in np.lexsort((columns.arrival, pool.timestamps)).tolist()}
    return np.fromiter(map(newest.__getitem__, said), np.intp, pool.size)


def facts(pool: Pool, scores: Column, order: Column) -> list[int]:
    """The best few passages, if the query asks how things stand: those that need to be current."""
    if pool.query.period or not pool.query.has_subject:
        return []
    best = order[:_FACTS].tolist()
    return [fact for fact in best if scores[fact] > scores[best[0]] - _FACT_DEPTH]


def corrections(pool: Pool, fact: int, among: Column) -> Corrections:
    """The passages in which a fact's speaker later seems to take it back."""
    corrects, meaning, said = pool.has(Form.CORRECTS), pool.meaning, pool.passages[fact]
    likeness = pool.scale.likeness(pool.vectors @ pool.vectors[fact])
    marked = corrects
    if not (pool.query.of_the_past or pool.query.identifiers):
        restates = (meaning > 0.8 * meaning[fact]) & (pool.coverage > 0.99) & (likeness > 0.5)
        marked = corrects | pool.has(Form.CHANGES) | (restates & ~pool.has(Form.ASKS))
    strengths = likeness + _OF_MEANING * meaning + _IF_IT_CHANGES * pool.has(Form.CHANGES)
    strengths += _IF_IT_CORRECTS * corrects
    for soon in range(fact + 1, min(fact + 3, pool.size)):
        strengths[soon] += _IF_AT_ONCE * (corrects[soon] and pool.follows[soon])
    strong = (marked & among & (strengths > _POSSIBLE)).nonzero()[0]
    strong = strong[np.argsort(-strengths[strong])].tolist()
    later = [i for i in strong if _follows_from(pool.passages[i], said)][:_CORRECTIONS_OF_A_FACT]
    later.sort(key=lambda i: pool.passages[i].timestamp, reverse=True)
    return Corrections(
        [i for i in later if strengths[i] > _CERTAIN],
        [i for i in later if strengths[i] <= _CERTAIN],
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
    return same_speaker and (later.timestamp, later.arrival) > (earlier.timestamp, earlier.arrival)
