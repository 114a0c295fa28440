"""The two regressions behind the ranker's weights, each by Newton's method."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from longrecall.ranking.candidates import Column

_STEPS = 12


class Listing(NamedTuple):
    """One question's candidates."""

    values: Column
    """A row for each candidate, a column for each signal that is fitted."""
    offsets: Column
    """What the other signals add to each score."""
    evidence: list[Column]
    """For each evidence message among the candidates, the rows of its passages."""
    weight: float
    """Of each of those messages."""


def listwise_softmax(listings: Sequence[Listing], penalty: float = 0.5) -> Column:
    """Weights under which a softmax of the scores gives each evidence message the most."""
    weights = np.zeros(listings[0].values.shape[1])
    for _ in range(_STEPS):
        gradient, hessian = penalty * weights, penalty * np.eye(len(weights))
        for values, offsets, evidence, weight in listings:
            scores = values @ weights + offsets
            chances = _softmax(scores)
            centred = values - chances @ values
            hessian += weight * len(evidence) * (centred.T * chances) @ centred
            for rows in evidence:
                gradient -= weight * _softmax(scores[rows]) @ centred[rows]
        step = np.linalg.solve(hessian, gradient)
        # Far from the optimum a whole step overshoots.
        weights -= step / max(1.0, float(np.abs(step).max()))
        if np.abs(step).max() < 0.01:
            break
    return weights


def logistic(values: Column, outcomes: Column, penalty: float = 1.0) -> Column:
    """Weights for the log odds of an outcome, were both outcomes as common."""
    importance = 0.5 / np.where(outcomes, outcomes.mean(), 1 - outcomes.mean())
    weights = np.zeros(values.shape[1])
    for _ in range(_STEPS):
        chances = 1 / (1 + np.exp(-values @ weights))
        gradient = (importance * (chances - outcomes)) @ values + penalty * weights
        hessian = (values.T * importance * chances * (1 - chances)) @ values
        weights -= np.linalg.solve(hessian + penalty * np.eye(len(weights)), gradient)
    return weights


def _softmax(scores: Column) -> Column:
    powers: Column = np.exp(scores - scores.max())
    return powers / powers.sum()
