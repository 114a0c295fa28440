"""How likely it is that anything in the history bears on the query."""

import math
from collections.abc import Mapping

import numpy as np

from longrecall.ranking.pool import Column, Pool


def grounds(pool: Pool, eligible: Column) -> dict[str, float]:
    """What a logistic regression tells a subject that was discussed from one that was not by."""
    rarity = pool.rarity
    matched = rarity @ pool.holds
    covered = matched / max(float(rarity.sum()), 1e-6)
    meaning = pool.meaning[eligible]
    top = np.sort(meaning)[::-1]
    return {
        "bias": 1.0,
        "meaning": float(meaning.max()),
        "usual": pool.usual,
        "covered": float(covered[eligible].max()),
        "matched": math.log1p(float(matched[eligible].max())),
        "both": float((covered + pool.meaning)[eligible].max()),
        "top3": float(top[:3].mean()),
        "unknown": float(rarity @ ~pool.known) / max(float(rarity.sum()), 1e-6),
        "history": math.log(min(pool.corpus.passages, 1000) + 1),
    }


def confidence(pool: Pool, eligible: Column, weights: Mapping[str, float]) -> float:
    query = pool.query
    if query.kind == "pleasantry" or not eligible.any():
        return 0.0
    if query.resumes:
        return 0.95 if pool.ending else 0.0
    if query.said_then:
        eligible = eligible & pool.in_period
        if not (query.has_subject and eligible.any()):
            return 0.95 if eligible.any() else 0.0
    odds = sum(weights.get(name, 0) * value for name, value in grounds(pool, eligible).items())
    return 1 / (1 + math.exp(-max(odds, -30)))
