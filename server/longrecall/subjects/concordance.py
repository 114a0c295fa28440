"""Which words a user's texts hold, as they were typed, and in which texts each stands."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from longrecall.text.terms import tokenize

TYPED_WORD = re.compile(r"\w+(?:[-.@+]\w+)*")


class Concordance:
    """Texts are numbered from 0. It keeps none of them."""

    def __init__(self) -> None:
        self.lengths = array("I")
        """How many different words each text has."""
        self._places: dict[str, array[int]] = defaultdict(lambda: array("I"))

    @property
    def size(self) -> int:
        return len(self.lengths)

    def add(self, text: str) -> None:
        number, words = self.size, set(TYPED_WORD.findall(text))
        for word in words:
            self._places[word].append(number)
        self.lengths.append(len(words))

    def holding(self, words: Iterable[str]) -> set[int]:
        return set().union(*(self._places.get(word, ()) for word in words))

    @cached_property
    def by_term(self) -> dict[str, set[str]]:
        """The words that give each stem or identifier. Ask for it once all texts are added."""
        found = defaultdict(set)
        for word in self._places:
            stems, identifiers = tokenize(word)
            for term in (*stems, *identifiers):
                found[term].add(word)
        return dict(found)

    def is_name(self, words: Iterable[str]) -> bool:
        """Whether these forms of a word mostly have a capital."""
        signs = ((1 if word[0].isupper() else -1) * len(self._places[word]) for word in words)
        return sum(signs) > 0
