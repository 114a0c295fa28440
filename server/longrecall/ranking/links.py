"""Passages that stand or fall together: repeats, corrections, and answers with their questions."""

import numpy as np

from longrecall.ranking.pool import Column, Pool
from longrecall.ranking.traits import Form

_FACTS = 3
_CORRECTIONS_OF_A_FACT = 2
_REVISING = 0.75


def echoes(pool: Pool) -> Column:
    """Which passages only ask what the query asks."""
    words = len(pool.holds)
    same_words = pool.holds.all(axis=0) & (pool.lengths <= words + 1)
    return same_words & pool.has(Form.ENDS_ASKING) & (words > 0)


def newest_copies(pool: Pool) -> Column:
    """For each passage, the newest in which its speaker says the same in the same words."""
    columns, leans = pool.columns, pool.has(Form.LEANS)
    # "The first one" says something else after each question.
    answered = np.where(leans & pool.follows, np.roll(pool.lengths, 1), 0)
    circumstances = (
        pool.traits["sense"] + (answered << 34) + (pool.in_period << 33) + (pool.admitted << 32)
    )
    said = list(zip(columns.words, columns.role, columns.name, circumstances.tolist(), strict=True))
    newest = {said[i]: i for i in np.lexsort((columns.arrival, pool.timestamps)).tolist()}
    return np.fromiter(map(newest.__getitem__, said), np.intp, pool.size)


def corrections(pool: Pool, order: Column) -> dict[int, list[int]]:
    """For the best few passages, those in which their speaker later seems to take them back."""
    corrects = pool.has(Form.CORRECTS)
    revising = ((corrects | pool.has(Form.CHANGES)) & pool.admitted).nonzero()[0]
    if pool.query.period or not len(revising):
        return {}
    facts = order[:_FACTS]
    likeness = pool.scale.likeness(pool.vectors[facts] @ pool.vectors[revising].T)
    strengths = likeness + 0.5 * pool.lead[revising] + 0.25 * corrects[revising]
    found: dict[int, list[int]] = {}
    for fact, row in zip(facts.tolist(), strengths, strict=True):
        first = pool.passages[fact]
        row[(revising == fact + 2) & corrects[revising]] += 0.3
        strong = revising[np.argsort(-row)[: np.count_nonzero(row > _REVISING)]]
        later = [
            i
            for i in strong.tolist()
            if (then := pool.passages[i])[5:7] == first[5:7]
            and (then.timestamp, then.arrival) > (first.timestamp, first.arrival)
        ]
        if later:
            found[fact] = later[:_CORRECTIONS_OF_A_FACT]
    return found


def exchanges(pool: Pool, scores: Column) -> dict[int, list[int]]:
    """A short answer needs the message that it answers, which in turn needs the answer."""
    answers = pool.has(Form.LEANS) & pool.follows & pool.admitted & ~pool.excerpt
    starts, number = pool.messages.starts, pool.messages.number
    partners: dict[int, list[int]] = {}
    for answer in answers.nonzero()[0].tolist():
        if pool.admitted[answer - 1]:
            start = int(starts[number[answer - 1]])
            partners.setdefault(answer, []).append(start + int(scores[start:answer].argmax()))
            for passage in range(start, answer):
                partners.setdefault(passage, []).append(answer)
    return partners
