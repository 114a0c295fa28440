"""Passages for the index, with only what it reads of them."""

import numpy as np

from longrecall.index import IndexIdentity
from longrecall.text.passages import Passage
from longrecall.text.terms import TERM

IDENTITY = IndexIdentity("log", "model", 4)
NOON = 1_772_366_400_000_000
NORTH = np.array([1, 0, 0, 0], np.float32)


def passage(id, vector=None, words=(), *, session="s", role="user", timestamp=NOON, tags=""):
    """`words` maps each word's hash to its weight."""
    weighed = np.array(list(dict(words).items()), TERM).tobytes()
    halves = None if vector is None else np.array(vector, "<f2").tobytes()
    return Passage(
        id,
        id,
        f"m{id}",
        session,
        b"",
        None,
        role,
        None,
        timestamp,
        tags,
        "",
        False,
        weighed,
        b"",
        halves,
    )
