"""How likely it is that anything in the history bears on the query."""

import math
from collections.abc import Mapping

from longrecall.ranking.pool import Column, Pool

_CERTAIN = 0.95
# News is judged by its meaning too. Not fitted: the histories for fitting hold no remarks.
_REMARK_EVEN_AT, _REMARK_SLOPE = 0.6, 14.0


def grounds(pool: Pool, among: Column) -> dict[str, float]:
    """The terms of a logistic regression that tells a discussed subject from a new one."""
    # Here a word that the user never had counts against a match.
    covered = pool.rarity @ pool.holds / max(float(pool.rarity.sum()), 1e-6)
    return {
        "bias": 1.0,
        "match": float((covered + pool.meaning)[among].max()),
        "meaning": float(pool.meaning[among].max()),
        # A long history holds a fair match for anything, by chance.
        "history": math.log(min(max(pool.corpus.passages, 25), 1000)),
    }


def confidence(pool: Pool, among: Column, weights: Mapping[str, float]) -> float:
    query = pool.query
    if not query.has_subject:
        among = among & pool.timely
    if query.kind == "pleasantry" or not among.any():
        return 0.0
    if not query.has_subject:
        return _CERTAIN
    terms = grounds(pool, among)
    odds = sum(weights[name] * value for name, value in terms.items())
    if query.tells:
        odds = max(odds, _REMARK_SLOPE * (terms["meaning"] - _REMARK_EVEN_AT))
    return (1 + math.tanh(odds / 2)) / 2
