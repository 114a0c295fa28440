"""How rare each word is in one user's history."""

import math
from collections.abc import Iterable
from typing import NamedTuple


class Corpus(NamedTuple):
    passages: int
    frequencies: dict[int, int]
    """In how many of the passages each of the query's words stands."""

    def idf(self, words: Iterable[int]) -> dict[int, float]:
        """BM25's weight for each word that the user's history holds."""
        return {
            word: math.log(1 + (max(self.passages - found, 0) + 0.5) / (found + 0.5))
            for word in words
            if (found := self.frequencies.get(word))
        }
