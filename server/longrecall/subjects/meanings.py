"""Asks the model what a subject means. If it fails on a text, the words alone decide."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from longrecall.ranking.calibration import Calibration
from longrecall_embeddings import Encoder, Vectors

logger = logging.getLogger(__name__)


class Meanings:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self.calibration = Calibration.measure(encoder)
        self._nothing = np.zeros_like(self.calibration.small_talk)

    def of_subject(self, subject: str) -> Vectors:
        with _unless_the_model_fails():
            return self.calibration.centre(self._encoder.encode_query(subject))
        return self._nothing

    def likeness(self, subject: str, words: Sequence[str]) -> Vectors:
        """Returns the cosine of each word with the subject."""
        with _unless_the_model_fails():
            vectors = self._encoder.encode_passages([subject, *words])
            cosines: Vectors = vectors[1:] @ vectors[0]
            return cosines
        return np.zeros(len(words), np.float32)


@contextmanager
def _unless_the_model_fails() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # noqa: BLE001 (the runtimes' errors have no common class)
        logger.warning("The model failed on a subject: %s", type(error).__name__)
