"""Answers searches from the passages themselves, for when the disk has no room for an index."""

import heapq
from collections.abc import Iterable, Sequence

import numpy as np

from longrecall.index.protocol import Search
from longrecall.text.passages import Passage
from longrecall.text.terms import TERM


def scan(pages: Iterable[Sequence[Passage]], searches: Sequence[Search]) -> list[list[int]]:
    """Returns what `Index.search` would find among these passages."""
    best: list[list[tuple[float, int]]] = [[] for _ in searches]
    for page in pages:
        for search, kept in zip(searches, best, strict=True):
            scores = ((_score(p, search), -p.id) for p in page if search.filter.admits(p))
            found = [(score, id) for score, id in scores if score is not None]
            kept[:] = heapq.nlargest(search.limit, kept + found)
    return [[-id for _, id in kept] for kept in best]


def _score(passage: Passage, search: Search) -> float | None:
    """Returns None if the search cannot find the passage at all."""
    if (by := search.by) is None:
        return 0.0
    if isinstance(by, dict):
        words = np.frombuffer(passage.words, TERM).tolist()
        return sum(by.get(word, 0.0) * weight for word, weight in words) or None
    return float(np.frombuffer(passage.vector, "<f2") @ by) if passage.vector else None
