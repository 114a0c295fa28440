"""Finds the later passages that correct a good match, so that it is never recalled alone."""

from typing import NamedTuple

import numpy as np

from longrecall.ranking.candidates import Candidates, Column
from longrecall.ranking.weights import WEIGHTS
from longrecall.text.features import flags_of
from longrecall.text.flags import Flag
from longrecall.text.passages import Passage

_W = WEIGHTS.corrections
_ROUNDING = 0.01


class Corrections(NamedTuple):
    """Indices into the candidates, newest first."""

    certain: list[int]
    possible: list[int]


def corrections_of(candidates: Candidates, scores: Column) -> dict[int, Corrections]:
    """Maps each of the best few passages, best first, to those that later seem to take it back."""
    query, eligible, coverage = candidates.query, candidates.eligible, candidates.coverage
    if (query.period and query.period.past) or not query.has_subject or not eligible.any():
        return {}
    scores = np.where(eligible, scores, -np.inf)
    best = np.argsort(-scores, kind="stable")[: int(_W["passages_checked"])].tolist()
    best = [index for index in best if scores[index] > scores[best[0]] - _W["score_depth"]]

    corrects, changes = candidates.has(Flag.CORRECTS), candidates.has(Flag.CHANGES)
    restating = (coverage > 1 - _ROUNDING) & ~candidates.has(Flag.ASKS) & (not query.of_the_past)
    # A passage with another order number is about another order, and changes nothing.
    may_change = (changes | restating) & (not query.identifiers)
    suspects = (eligible & (corrects | may_change)).nonzero()[0]
    strengths = _strengths(candidates, best, suspects).tolist()
    return {
        index: _strongest(candidates.passages, index, suspects.tolist(), row)
        for index, row in zip(best, strengths, strict=True)
    }


def may_correct(passage: Passage, earlier: Passage) -> bool:
    marked = flags_of(passage.features) & (Flag.CORRECTS | Flag.CHANGES)
    return bool(marked) and _is_later_by_same_speaker(passage, earlier)


def _strengths(candidates: Candidates, best: list[int], suspects: Column) -> Column:
    """Returns how strongly each suspect (a column) seems to correct each of the best (a row)."""
    vectors, meaning = candidates.vectors, candidates.meaning[suspects]
    corrects, changes = (candidates.has(flag)[suspects] for flag in (Flag.CORRECTS, Flag.CHANGES))
    similarity = candidates.calibration.similarity(vectors[best] @ vectors[suspects].T)
    strengths = similarity + (_W["meaning"] * meaning + _W["if_it_changes"] * changes)
    # A passage with "favourite" but not "colour" is about another favourite.
    coverage = candidates.coverage[suspects]
    fewer_words = (coverage > 0) & (coverage < candidates.coverage[best, None] - _ROUNDING)
    strengths += _W["if_fewer_words"] * fewer_words
    if corrects.any():
        distances = suspects - np.array(best)[:, None]
        at_once = (distances > 0) & (distances <= 2) & candidates.follows[suspects]
        strengths += corrects * (_W["if_it_corrects"] + _W["if_at_once"] * at_once)
    as_close = meaning > _W["restates_meaning"] * candidates.meaning[best, None]
    restates = (similarity > _W["restates_similarity"]) & as_close
    return strengths * ((corrects | changes | restates) & ~candidates.only_asks[best, None])


def _strongest(
    passages: list[Passage], earlier: int, suspects: list[int], strengths: list[float]
) -> Corrections:
    later = [
        (strength, index)
        for strength, index in zip(strengths, suspects, strict=True)
        if strength > _W["possible"]
        and _is_later_by_same_speaker(passages[index], passages[earlier])
    ]
    later = sorted(later, reverse=True)[: int(_W["max_per_passage"])]
    later.sort(key=lambda each: passages[each[1]].timestamp, reverse=True)
    return Corrections(
        certain=[index for strength, index in later if strength > _W["certain"]],
        possible=[index for strength, index in later if strength <= _W["certain"]],
    )


def _is_later_by_same_speaker(a: Passage, b: Passage) -> bool:
    same_speaker = (a.role, a.name) == (b.role, b.name)
    return same_speaker and (a.timestamp, a.sequence) > (b.timestamp, b.sequence)
