"""Multinomial logistic regression in numpy."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from longrecall.facts.tuning import FIT_STEPS

Floats = NDArray[np.float32]

_POWER_ITERATIONS = 12


class Classifier(NamedTuple):
    weights: Floats
    """This has a row for each feature and a column for each class."""
    bias: Floats

    @classmethod
    def fit(cls, features: Floats, labels: Sequence[int], penalty: float) -> Self:
        """Fits by accelerated gradient descent from zero, so the result is deterministic."""
        mean = features.mean(axis=0)
        # The constant column learns the bias. It is small so that it does not limit the step.
        constant = np.float32(0.3)
        inputs = np.column_stack([features - mean, np.full(len(features), constant)])
        targets = np.eye(max(labels) + 1, dtype=np.float32)[list(labels)]
        step = 1 / (_largest_eigenvalue(inputs) / 2 + penalty)
        weights = ahead = np.zeros((inputs.shape[1], targets.shape[1]), np.float32)
        for done in range(FIT_STEPS):
            gradient = inputs.T @ (_softmax(inputs @ ahead) - targets) + penalty * ahead
            previous, weights = weights, ahead - step * gradient
            ahead = weights + done / (done + 3) * (weights - previous)
        return cls(weights[:-1], constant * weights[-1] - mean @ weights[:-1])

    def probabilities(self, features: Floats) -> Floats:
        return _softmax(features @ self.weights + self.bias)


def _softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Floats = powers / powers.sum(axis=-1, keepdims=True)
    return shares


def _largest_eigenvalue(inputs: Floats) -> float:
    """Estimates the largest eigenvalue of the Gram matrix, which bounds a safe step."""
    direction = np.ones(inputs.shape[1], np.float32)
    for _ in range(_POWER_ITERATIONS):
        direction = inputs.T @ (inputs @ (direction / np.linalg.norm(direction)))
    return float(np.linalg.norm(direction))
