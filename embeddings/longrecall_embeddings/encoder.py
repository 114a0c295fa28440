"""Queries and passages to unit vectors, whichever runtime does the arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

Vectors = NDArray[np.float32]

_MOST_ADDED_TOKENS = 8


class ModelError(Exception):
    """The model cannot be loaded, converted or run."""


@dataclass(frozen=True)
class ModelCard:
    name: str
    fingerprint: str
    """Of the weights and prefixes: vectors are comparable only under one fingerprint."""
    dimension: int
    window: int
    query_prefix: str
    passage_prefix: str


class Runtime(Protocol):
    batch_size: int
    """How many passages are worth one call, given that a query may be waiting behind it."""

    def __call__(self, texts: Sequence[str], *, urgent: bool) -> Vectors: ...


class Encoder:
    def __init__(self, card: ModelCard, tokenizer: Tokenizer, runtime: Runtime) -> None:
        self.card = card
        self.batch_size = runtime.batch_size
        self._tokenizer = tokenizer
        self._runtime = runtime

    def encode_query(self, text: str) -> Vectors:
        vector: Vectors = self._encode([self.card.query_prefix + text], urgent=True)[0]
        return vector

    def encode_passages(self, texts: Sequence[str]) -> Vectors:
        return self._encode([self.card.passage_prefix + text for text in texts], urgent=False)

    def fits(self, passage: str) -> bool:
        """Whether the model would read all of this passage."""
        text = self.card.passage_prefix + passage
        # No tokenizer makes more than one token of an ASCII character.
        if text.isascii() and len(text) + _MOST_ADDED_TOKENS <= self.card.window:
            return True
        return not self._tokenizer.encode(text).overflowing

    def _encode(self, texts: Sequence[str], *, urgent: bool) -> Vectors:
        vectors = self._runtime(texts, urgent=urgent)
        if not np.isfinite(vectors).all():
            raise ModelError(f"{self.card.name} returned a vector that is not finite.")
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        unit: Vectors = vectors / np.maximum(lengths, np.float32(1e-12))
        return unit
