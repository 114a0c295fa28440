"""How likely it is that anything in the history bears on the query."""

import math
from collections.abc import Mapping

from longrecall.ranking.candidates import Candidates, Column
from longrecall.ranking.weights import WEIGHTS

_SELECTION = WEIGHTS.selection


def confidence_features(candidates: Candidates, among: Column) -> dict[str, float]:
    """Returns the inputs of a logistic regression that tells a discussed subject from a new one."""
    # Here a word that the user never had counts against a match.
    covered = candidates.idf @ candidates.holds / max(float(candidates.idf.sum()), 1e-6)
    return {
        "bias": 1.0,
        "match": float((covered + candidates.meaning)[among].max()),
        "meaning": float(candidates.meaning[among].max()),
        # A long history holds a fair match for anything, by chance.
        "history": math.log(
            min(
                max(candidates.corpus.passages, _SELECTION["min_history"]),
                _SELECTION["max_history"],
            )
        ),
    }


def confidence(candidates: Candidates, among: Column, weights: Mapping[str, float]) -> float:
    query = candidates.query
    if not query.has_subject:
        among = among & candidates.timely
    if query.kind == "small talk" or not among.any():
        return 0.0
    if not query.has_subject:
        return _SELECTION["period_confidence"]
    features = confidence_features(candidates, among)
    odds = sum(weights[name] * value for name, value in features.items())
    if query.tells:
        # News is judged by its meaning too. The histories for fitting hold none, so this is set.
        margin = features["meaning"] - _SELECTION["statement_even_at"]
        odds = max(odds, _SELECTION["statement_slope"] * margin)
    return (1 + math.tanh(odds / 2)) / 2
