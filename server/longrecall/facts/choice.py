"""Chooses the facts to show for a query."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from longrecall.facts import tuning
from longrecall.facts.classifier import Floats
from longrecall.facts.columns import FactColumns, Mask, unit
from longrecall.facts.links import group_with_newer
from longrecall.facts.model import FactModel, TurnKind
from longrecall.facts.traits import terms_of


class FactScores(NamedTuple):
    """How much each fact bears on one query."""

    total: Floats
    subject: Floats
    """The square root of the probability that the two share a subject."""


def score_facts(query: str, vector: Floats, facts: FactColumns, model: FactModel) -> FactScores:
    subject = np.sqrt(facts.subjects @ model.classify_subjects(vector))
    scores = tuning.MEANING_WEIGHT * (facts.centred @ unit(vector - facts.mean))
    scores += tuning.SUBJECT_WEIGHT * subject + facts.prior
    shared = np.zeros(len(facts), np.float32)
    for term in sorted(terms_of(query) & facts.rows_by_term.keys()):
        rows = facts.rows_by_term[term]
        shared[rows] += 1 / len(rows)
    by_words = np.where(shared >= 1, tuning.UNREADABLE_SCORE, -np.inf)
    is_read = facts.readable & model.can_read(query)
    return FactScores(
        np.where(is_read, scores + tuning.WORD_WEIGHT * shared, by_words), subject * is_read
    )


def choose_facts(
    scores: Floats, facts: FactColumns, turn: TurnKind, *, budget: int, admitted: Mask
) -> list[list[int]]:
    """Returns groups of rows in order of priority. Each group is shown whole or not at all.

    A row can stand in several groups, so that any group can be skipped; show it once. The groups
    may exceed the budget, because the caller does the packing.
    """
    if not admitted.any():
        return []
    unpinned = _without_copies(facts, admitted) & ~facts.pinned
    pinned = best_rows(scores, admitted & facts.pinned, len(facts))
    instructions = best_rows(scores, unpinned & facts.instruction, tuning.MAX_GROUPS)
    if turn.profile >= tuning.PROFILE_THRESHOLD:
        relevant = _profile(facts, unpinned & ~facts.instruction)
    else:
        relevant = _relevant(scores, unpinned & ~facts.instruction, turn)
    spent = np.cumsum([facts.tokens[row] for row in instructions])
    early = max(int((spent <= budget * tuning.INSTRUCTION_SHARE).sum()), 1)
    rows = instructions[:early] + relevant + instructions[early:]
    ahead = np.cumsum([0] + [facts.tokens[row] for row in rows])
    offered = int((ahead <= budget * tuning.BUDGET_MARGIN).sum())
    return group_with_newer(pinned + rows[:offered], facts, admitted)


def _without_copies(facts: FactColumns, admitted: Mask) -> Mask:
    """Keeps the newest admitted fact of each wording, so that copies cannot crowd others out."""
    rows = np.arange(len(facts))
    newest = np.full(len(facts), -1)
    np.maximum.at(newest, facts.wordings[admitted], rows[admitted])
    kept: Mask = newest[facts.wordings] == rows
    return kept


def _relevant(scores: Floats, candidates: Mask, turn: TurnKind) -> list[int]:
    """Returns the candidates that are likely to help, the best first."""
    if not candidates.any():
        return []
    gap = turn.past * tuning.PAST_SCORE_GAP + (1 - turn.past) * tuning.MAX_SCORE_GAP
    best = float(scores[candidates].max())
    least = tuning.MIN_SCORE + tuning.NO_MEMORY_PENALTY * turn.no_memory**1.5
    least += tuning.PAST_PENALTY * turn.past
    least = min(least, max(best, least - tuning.BEST_FACT_ALLOWANCE * turn.task))
    threshold = max(least, best - gap)
    most = min(tuning.FEW_RELEVANT + int(len(scores) * tuning.RELEVANT_SHARE), tuning.MAX_RELEVANT)
    return best_rows(scores, candidates & (scores >= threshold), most)


def _profile(facts: FactColumns, candidates: Mask) -> list[int]:
    """Returns the most lasting facts, spread over the subjects."""
    listed = candidates & (facts.lasting >= tuning.LIST_THRESHOLD)
    scores = facts.lasting + np.float32(tuning.PROFILE_CONSTRAINT_WEIGHT) * facts.constraint
    rows = best_rows(scores, listed, len(facts))
    seen: Counter[int] = Counter()
    for row, subject in zip(rows, facts.subjects[rows].argmax(axis=1).tolist(), strict=True):
        scores[row] -= tuning.PROFILE_REPEAT_PENALTY * seen[subject]
        seen[subject] += 1
    return best_rows(scores, listed, tuning.MAX_GROUPS)


def best_rows(scores: Floats, candidates: Mask, limit: int) -> list[int]:
    """Returns the candidates with the highest scores. The newer one wins a tie."""
    rows = np.flatnonzero(candidates)[::-1]
    if len(rows) > limit:
        lowest = np.partition(scores[rows], -limit)[-limit]
        rows = rows[scores[rows] >= lowest]
    best: list[int] = rows[np.argsort(-scores[rows], kind="stable")[:limit]].tolist()
    return best
