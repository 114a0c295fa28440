"""Turns a sentence and its vector into the inputs of a classifier."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from longrecall.facts import tuning
from longrecall.facts.classifier import Floats
from longrecall.text.english import facts as english
from longrecall.text.sentences import WORD

_LETTER = re.compile(r"[^\W\d_]")
_LATIN_LETTER = re.compile("[a-zA-Z\u00c0-\u024f\u1e00-\u1eff]")


class Features(NamedTuple):
    mean: Floats
    spread: float
    """The mean of the examples and their distance from it put all models on one scale."""
    vocabulary: dict[str, int]
    """This gives the column of each common word. Embeddings blur such words, but they matter."""

    @classmethod
    def fit(cls, texts: Sequence[str], vectors: Floats) -> Self:
        mean = vectors.mean(axis=0)
        counts = Counter(word for text in texts for word in _words(_plain(text)))
        common = sorted(word for word in counts if counts[word] >= tuning.MIN_WORD_EXAMPLES)
        spread = float(np.linalg.norm(vectors - mean, axis=1).mean())
        return cls(mean, spread, {word: column for column, word in enumerate(common)})

    def of_meaning(self, vectors: Floats) -> Floats:
        return (vectors - self.mean) / np.float32(self.spread)

    def of(self, texts: Sequence[str], vectors: Floats) -> Floats:
        """Returns a row for each text: its scaled vector, its common words and its patterns."""
        words = len(self.vocabulary)
        surface = np.zeros((len(texts), words + len(english.FEATURES)), np.float32)
        for row, text in zip(surface, map(_plain, texts), strict=True):
            columns = [self.vocabulary[word] for word in _words(text) & self.vocabulary.keys()]
            # Without this scaling, a long sentence would be classified with false certainty.
            row[columns] = tuning.WORD_FEATURE / max(len(columns), 1) ** 0.5
            for column, pattern in enumerate(english.FEATURES, words):
                if pattern.search(text):
                    row[column] = tuning.PATTERN_FEATURE
        return np.concatenate([self.of_meaning(vectors), surface], axis=1)


def is_latin(text: str) -> bool:
    """Tells whether at least half of the letters at the start of a text are Latin ones."""
    if text.isascii():
        return True
    text = _plain(text)
    return 2 * len(_LATIN_LETTER.findall(text)) >= len(_LETTER.findall(text))


def _plain(text: str) -> str:
    return text[: tuning.MAX_FACT_CHARACTERS].replace("’", "'")


def _words(text: str) -> set[str]:
    """Returns the words of a text, and its first word once more with a mark."""
    words = WORD.findall(text.lower().replace("'", ""))
    return {*words, *(f"^{word}" for word in words[:1])}
