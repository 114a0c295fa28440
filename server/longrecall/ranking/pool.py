"""The candidates for one query, as columns in the order of their conversations."""

from collections import namedtuple
from collections.abc import Callable, Sequence
from operator import attrgetter, ne
from typing import Any

import numpy as np
from numpy.typing import NDArray

from longrecall.passages import Passage
from longrecall.ranking.corpus import Corpus
from longrecall.ranking.periods import Period
from longrecall.ranking.query import Query
from longrecall.ranking.scale import Scale
from longrecall.ranking.traits import TRAITS, Form
from longrecall.words import WORD
from longrecall_embeddings import Vectors

Column = NDArray[Any]
"""A value for each passage, along the last axis."""


Columns = namedtuple("Columns", Passage._fields, defaults=[()] * len(Passage._fields))  # type: ignore[misc]

# Unrelated ones, so that the best of three candidates is not measured against itself.
_IMAGINED_CANDIDATES = 10
_VAGUE_DAYS = 40
_FORM_BITS = np.array(list(Form), np.uint32)[:, None]


class Runs:
    """Stretches of passages that belong together: a message, or a session."""

    def __init__(self, keys: Sequence[object]) -> None:
        self.opens = np.fromiter(map(ne, keys, (None, *keys)), bool, len(keys))
        self.starts = self.opens.nonzero()[0]
        self.number = self.opens.cumsum() - 1

    def best(self, values: Column) -> Column:
        """For each passage, the highest value in its run."""
        return np.maximum.reduceat(values, self.starts, axis=-1).take(self.number, axis=-1)


class Pool:
    def __init__(
        self,
        query: Query,
        vector: Vectors,
        candidates: Sequence[Passage],
        corpus: Corpus,
        admitted: Callable[[Passage], bool],
        scale: Scale,
        ending: Sequence[int] = (),
    ) -> None:
        """`vector` is aimed. `ending` has the ids of the previous session's last passages, newest first."""
        self.query, self.corpus, self.scale, self.ending = query, corpus, scale, ending
        self.passages = sorted(candidates, key=attrgetter("session", "position"))
        self.size = len(self.passages)
        self.admitted = np.fromiter(map(admitted, self.passages), bool, self.size)
        self.columns = columns = Columns(*zip(*self.passages, strict=True))
        self.messages, self.sessions = Runs(columns.arrival), Runs(columns.session)
        self.timestamps = np.array(columns.timestamp, np.int64)
        self.by_user = np.fromiter(map("user".__eq__, columns.role), bool, self.size)
        self.excerpt = np.array(columns.excerpt, dtype=bool)
        self.traits = np.frombuffer(b"".join(columns.traits), TRAITS)
        self.tokens = self.traits["tokens"]
        self._forms = dict(zip(Form, self.traits["form"] & _FORM_BITS > 0, strict=True))
        self.positions = np.array(columns.position, np.int64)
        self.follows = ~self.sessions.opens
        """Whether the passage before it in the pool is the one before it in its session."""
        self.follows[1:] &= self.positions[1:] - self.positions[:-1] == 1
        own = np.arange(self.size)
        back, on = own - self.follows, own + self.after(np.ones(self.size, bool))
        self._windows = np.array([back[back], back, own, on, on[on]])
        self._match_words(columns.words)
        self._match_meaning(columns.vector, vector)
        self.leans = self.has(Form.LEANS) & self.follows & ~self.excerpt
        self._match_period(query.period)

    def has(self, form: Form) -> Column:
        return self._forms[form]

    def before(self, values: Column) -> Column:
        """For each passage, the value of the one before it, or zero."""
        shifted = np.zeros(values.shape, values.dtype)
        np.multiply(values[..., :-1], self.follows[1:], out=shifted[..., 1:])
        return shifted

    def after(self, values: Column) -> Column:
        shifted = np.zeros(values.shape, values.dtype)
        np.multiply(values[..., 1:], self.follows[1:], out=shifted[..., :-1])
        return shifted

    def nearby(self, values: Column) -> Column:
        """For each passage, the highest value within two passages of it."""
        return values.take(self._windows, axis=-1).max(axis=-2)

    def in_last_message(self, values: Column) -> Column:
        """For each passage, the highest value in the message before its own, or zero."""
        last = self.before(self.messages.best(values))
        return last[self.messages.starts][self.messages.number]

    def _match_words(self, stored: Sequence[bytes]) -> None:
        words, emphasis = self.query.words, self.query.emphasis
        self.rarity = np.array([self.corpus.rarity(w) * emphasis[w] for w in words], np.float32)
        """Of each word of the query: near 0 if it is everywhere, 1 if in one passage or none."""
        self.known = np.array([word in self.corpus.frequencies for word in words], dtype=bool)
        self.shares = self.rarity * self.known / max(self.rarity @ self.known, 1e-6)
        self.lengths = np.fromiter(map(len, stored), np.int64, self.size) // WORD.itemsize
        self.places = np.zeros((len(words), self.size), np.int32)
        """For each word of the query and each passage, where it first stands, or 0."""
        held = np.frombuffer(b"".join(stored), WORD)
        hashes = np.ascontiguousarray(held["word"])
        rows, places = np.divmod(
            (np.array(words, np.uint32)[:, None] == hashes).ravel().nonzero()[0], max(len(held), 1)
        )
        holders = self.lengths.cumsum().searchsorted(places, side="right")
        self.places[rows, holders] = places + 1
        self.holds = self.places > 0
        self.coverage = self.shares @ self.holds

    def _match_period(self, period: Period | None) -> None:
        self.in_period = self.speaks_of_period = np.zeros(self.size, bool)
        if period:
            self.in_period = (self.timestamps >= period.since) & (self.timestamps <= period.until)
        if period and (self.query.has_subject or not self.query.of_saying):
            first, last = (day.toordinal() for day in period.days)
            since, until = self.traits["first_day"], self.traits["last_day"]
            # A passage's dates were read by the clock of UTC, so they may be a day out.
            overlaps = (since <= last + 1) & (until >= first - 1)
            self.speaks_of_period = overlaps & (until - since < last - first + _VAGUE_DAYS)
        self.of_period = self.in_period | self.speaks_of_period

    def _match_meaning(self, stored: Sequence[bytes | None], vector: Vectors) -> None:
        blank = bytes(2 * len(vector))
        self.vectors = widen(b"".join([each or blank for each in stored])).reshape(-1, len(vector))
        self.embedded = np.fromiter(map(bool, stored), bool, self.size)
        self.meaning = self.scale.meaning(self.vectors @ vector)
        if not self.embedded.all():
            # The best guess at what a passage means is from its words.
            usual = np.median(self.meaning[self.embedded]) if self.embedded.any() else 0.0
            guess = usual + 1.2 * self.coverage * self.rarity.max(initial=0)
            self.meaning = np.where(self.embedded, self.meaning, guess)
        if not self.query.has_subject:
            self.meaning = np.zeros(self.size, np.float32)
        self.usual = float(self.meaning.sum()) / (self.size + _IMAGINED_CANDIDATES)
        self.lead = np.maximum(self.meaning - self.usual, 0)
        """How far its meaning stands out from the other candidates'."""


def widen(halves: bytes) -> Vectors:
    """Finite float16 to float32 by moving its bits, five times as fast as numpy's cast."""
    bits = np.frombuffer(halves, "<i2").astype(np.int32)
    bits <<= 13
    bits &= ~0x7000_0000  # Where the sign has spread into the exponent.
    singles = bits.view(np.float32)
    singles *= np.float32(2.0 ** (127 - 15))
    return singles
