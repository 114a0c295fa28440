"""How rare each word is in one user's history."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from longrecall.ranking.weights import WEIGHTS


class Corpus(NamedTuple):
    passages: int
    frequencies: dict[int, int]
    """In how many of the passages each of the query's words stands."""

    def idf(self, words: Iterable[int]) -> dict[int, float]:
        """Returns BM25's inverse document frequency for each word that the history holds."""
        return {
            word: math.log(1 + (max(self.passages - found, 0) + 0.5) / (found + 0.5))
            for word in words
            if (found := self.frequencies.get(word))
        }

    def without(self, passage: Collection[int]) -> "Corpus":
        """Takes out one passage, given by its terms."""
        counts = ((word, count - (word in passage)) for word, count in self.frequencies.items())
        return Corpus(max(self.passages - 1, 0), {word: count for word, count in counts if count})

    def relative_idf(self, word: int) -> float:
        """Returns its IDF as a share of the highest, so that histories of any length compare."""
        # Without the prior, a word in two of a user's three passages would count as common.
        passages = self.passages + WEIGHTS.matching["prior_passages"]
        found = min(max(self.frequencies.get(word, 0), 1), passages)
        return math.log((passages + 1) / (found + 0.5)) / math.log((passages + 1) / 1.5)
