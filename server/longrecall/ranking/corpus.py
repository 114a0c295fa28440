"""How rare each word is in one user's history."""

import math
from collections.abc import Iterable
from typing import NamedTuple

# Among three passages, a word that stands in two is not yet a common one.
_IMAGINED_PASSAGES = 30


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

    def rarity(self, word: int) -> float:
        """Its IDF as a share of the highest, so that a short history weighs like a long one."""
        passages = self.passages + _IMAGINED_PASSAGES
        found = min(max(self.frequencies.get(word, 0), 1), passages)
        return math.log((passages + 1) / (found + 0.5)) / math.log((passages + 1) / 1.5)
