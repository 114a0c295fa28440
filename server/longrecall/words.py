"""Text to the hashed words that the index and the ranker match on."""

import re
import threading
import zlib
from collections import Counter

import numpy as np
import Stemmer

WORD = np.dtype([("word", "<u4"), ("weight", "<f2")])
"""A word's hash, and BM25's weight for how often it stands in the passage."""

_K1, _B, _USUAL_LENGTH = 1.2, 0.75, 30
_stemmers = threading.local()


def words_of(text: str) -> list[int]:
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english")
    stems = _stemmers.english.stemWords(re.findall(r"\w+", text.casefold()))
    return [zlib.crc32(stem.encode()) for stem in stems]


def weigh(text: str) -> bytes:
    """A passage's distinct words, as an array of WORD."""
    words = words_of(text)
    damping = _K1 * (1 - _B + _B * len(words) / _USUAL_LENGTH)
    weights = [(word, n * (_K1 + 1) / (n + damping)) for word, n in Counter(words).items()]
    return np.array(weights, dtype=WORD).tobytes()
