"""Puts any model's cosines on one scale, so that one set of weights serves all models."""

from typing import NamedTuple, Self

import numpy as np

from longrecall.text.english.calibration import ANSWERS, QUESTIONS, SMALL_TALK
from longrecall_embeddings import Encoder, Vectors


class Calibration(NamedTuple):
    small_talk: Vectors
    """The direction that the vectors of all chat messages share, whatever their subject."""
    asking: Vectors
    """The mean vector of queries, if the model marks them with a prefix. Otherwise it is zero."""
    unrelated: float
    """The usual dot product of a centred query and an unrelated passage."""
    answering: float
    """The usual dot product of a centred query and its answer."""
    apart: float
    """The usual cosine of two unrelated passages."""

    @classmethod
    def measure(cls, encoder: Encoder) -> Self:
        small_talk = encoder.encode_passages(SMALL_TALK).mean(axis=0)
        small_talk /= np.linalg.norm(small_talk)
        asking = np.zeros_like(small_talk)
        if encoder.card.query_prefix:
            asking = np.mean([encoder.encode_query(each) for each in QUESTIONS], axis=0)
        unmeasured = cls(small_talk, asking, 0, 0, 0)
        questions = np.array([unmeasured.centre(encoder.encode_query(each)) for each in ANSWERS])
        answers = encoder.encode_passages(list(ANSWERS.values()))
        products = questions @ answers.T
        others = ~np.eye(len(answers), dtype=bool)
        return unmeasured._replace(
            unrelated=float(products[others].mean()),
            answering=float(products.diagonal().mean()),
            apart=float((answers @ answers.T)[others].mean()),
        )

    def centre(self, vector: Vectors) -> Vectors:
        """Removes the small talk from a query's vector, as it would favour empty passages."""
        vector = vector - self.asking
        centred: Vectors = vector - self.small_talk * (vector @ self.small_talk)
        return centred

    def meaning(self, products: Vectors) -> Vectors:
        """Rescales to about 0 for an unrelated passage, and 1 for an answer in other words."""
        return (products - self.unrelated) / max(self.answering - self.unrelated, 1e-3)

    def similarity(self, cosines: Vectors) -> Vectors:
        """Rescales to about 0 for two unrelated passages, and 1 for equal ones."""
        return (cosines - self.apart) / max(1 - self.apart, 1e-3)
