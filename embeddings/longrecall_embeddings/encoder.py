"""Queries and passages to unit vectors, whichever runtime does the arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

Vectors = NDArray[np.float32]
# These are the names by which sentence-transformers chooses a prompt and a route.
Task = Literal["query", "document"]
TASKS: tuple[Task, ...] = ("query", "document")

_MAX_ADDED_TOKENS = 8


class ModelError(Exception):
    """The model cannot be loaded, converted or run."""


@dataclass(frozen=True)
class ModelCard:
    name: str
    fingerprint: str
    """Of the weights, prefixes and settings: vectors are comparable only under one fingerprint."""
    dimension: int
    window: int
    """How many tokens of a passage the model reads."""
    query_prefix: str
    passage_prefix: str

    def prefix(self, task: Task) -> str:
        return self.query_prefix if task == "query" else self.passage_prefix


class Runtime(Protocol):
    batch_size: int
    """How many passages are worth one call, given that a query may be waiting behind it."""

    def __call__(self, texts: Sequence[str], task: Task, prefix: str) -> Vectors: ...


class Encoder:
    def __init__(self, card: ModelCard, tokenizer: Tokenizer, runtime: Runtime) -> None:
        self.card = card
        self.batch_size = runtime.batch_size
        self._tokenizer = tokenizer
        self._runtime = runtime

    def encode_query(self, text: str) -> Vectors:
        vector: Vectors = self._encode([text], "query")[0]
        return vector

    def encode_passages(self, texts: Sequence[str]) -> Vectors:
        return self._encode(texts, "document")

    def fits(self, passage: str) -> bool:
        """Whether the model would read all of this passage."""
        text = self.card.passage_prefix + passage
        # No tokenizer makes more than one token of an ASCII character.
        if text.isascii() and len(text) + _MAX_ADDED_TOKENS <= self.card.window:
            return True
        return not self._tokenizer.encode(text).overflowing

    def _encode(self, texts: Sequence[str], task: Task) -> Vectors:
        vectors = self._runtime(texts, task, self.card.prefix(task))
        if not np.isfinite(vectors).all():
            raise ModelError(f"{self.card.name} returned a vector that is not finite.")
        return normalize(vectors)


def normalize(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    unit: Vectors = vectors / np.maximum(lengths, np.float32(1e-12))
    return unit
