"""The candidates for one query, as columns in the order of their conversations."""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter, ne
from typing import Any, TypeAlias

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

Column: TypeAlias = NDArray[Any] | Any
"""A value for each passage, along the last axis. To a type checker, sums of them are Any."""

# Unrelated ones, so that the best of three candidates is not measured against itself.
_IMAGINED_CANDIDATES = 10
_MEANING_OF_WORDS = 1.2
"""The guess at a passage that is not embedded yet, if it has all the words of the query."""
_TERSE_WORDS = 3
_VAGUE_DAYS = 40
_FORM_BITS = np.array(list(Form), np.uint32)[:, None]


class Runs:
    """Stretches of passages that belong together: a message, or a session."""

    def __init__(self, keys: Sequence[object]) -> None:
        self.opens: Column = np.fromiter(map(ne, keys, (None, *keys)), bool, len(keys))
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
        """`vector` is aimed. `ending` has the ids that end the previous session, newest first."""
        self.query, self.corpus, self.scale = query, corpus, scale
        self.passages = sorted(candidates, key=attrgetter("session", "position"))
        self.size = len(self.passages)
        self.fields: dict[str, Sequence[Any]] = dict.fromkeys(Passage._fields, ())
        self.fields.update(zip(Passage._fields, zip(*self.passages, strict=True), strict=False))
        self.admitted = self._flags(map(admitted, self.passages))
        self._read_order()
        self._read_traits()
        self._match_words()
        self._match_meaning(vector)
        self._match_time(query.period, ending)
        self.newest = self._newest_copies()
        self.original = (self.newest == np.arange(self.size)) & ~self.echoes
        """Whether it is a copy neither of a newer passage nor of the query."""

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

    def as_context(self, values: Column) -> Column:
        """What is said again and again says nothing of the passages around it."""
        return values * self.original

    def in_last_message(self, values: Column) -> Column:
        """For each passage, the highest value in the message before its own, or zero."""
        last = self.before(self.messages.best(values))
        return last[self.messages.starts][self.messages.number]

    def _flags(self, values: Iterable[object]) -> Column:
        return np.fromiter(values, bool, self.size)

    def _read_order(self) -> None:
        self.messages, self.sessions = Runs(self.fields["sequence"]), Runs(self.fields["session"])
        self.timestamps = np.array(self.fields["timestamp"], np.int64)
        previous = np.array([id or 0 for id in self.fields["previous"]], np.int64)
        self.opens_session = previous == 0
        self.follows = np.zeros(self.size, bool)
        """Whether the passage before it in the pool is the one before it in its session."""
        self.follows[1:] = previous[1:] == np.array(self.fields["id"][:-1], np.int64)
        own = np.arange(self.size)
        back, on = own - self.follows, own + self.after(self.follows)
        self._windows = np.array([back[back], back, own, on, on[on]])

    def _read_traits(self) -> None:
        self.by_user = self._flags(map("user".__eq__, self.fields["role"]))
        self.excerpt = self._flags(self.fields["excerpt"])
        self.traits = np.frombuffer(b"".join(self.fields["traits"]), TRAITS)
        self.tokens = self.traits["tokens"]
        self._forms = dict(zip(Form, self.traits["form"] & _FORM_BITS > 0, strict=True))
        self.lengths = np.fromiter(map(len, self.fields["words"]), np.int64) // WORD.itemsize
        asks = self.has(Form.ASKS)
        self.only_asks = self.has(Form.ENDS_ASKING) & ~self.has(Form.FIRST_PERSON)
        terse = (self.lengths <= _TERSE_WORDS) & self.before(asks) & ~asks
        self.leans = (self.has(Form.LEANS) | terse) & self.follows & ~self.excerpt

    def _match_words(self) -> None:
        words, emphasis, stored = self.query.words, self.query.emphasis, self.fields["words"]
        self.rarity = np.array([self.corpus.rarity(w) * emphasis[w] for w in words], np.float32)
        """Of each word of the query: near 0 if it is everywhere, 1 if in one passage or none."""
        self.known = np.array([word in self.corpus.frequencies for word in words], bool)
        self.shares = self.rarity * self.known / max(self.rarity @ self.known, 1e-6)
        held = np.frombuffer(b"".join(stored), WORD)["word"].copy()
        matches = np.flatnonzero(np.array(words, np.uint32)[:, None] == held)
        rows, places = np.divmod(matches, max(len(held), 1))
        self.places = np.zeros((len(words), self.size), np.int32)
        """For each word of the query and each passage, where it first stands, or 0."""
        self.places[rows, self.lengths.cumsum().searchsorted(places, side="right")] = places + 1
        self.holds = self.places > 0
        self.coverage = self.shares @ self.holds
        same_words = self.holds.all(axis=0) & (self.lengths <= len(words) + 1)
        asks_anew = bool(words) and self.query.kind == "question" and not self.query.of_saying
        self.echoes = same_words & self.has(Form.ENDS_ASKING) & asks_anew
        """Whether it only asks what the query asks."""

    def _match_meaning(self, vector: Vectors) -> None:
        stored, blank = self.fields["vector"], bytes(2 * len(vector))
        self.vectors = widen(b"".join([each or blank for each in stored])).reshape(-1, len(vector))
        self.meaning: Column = self.scale.meaning(self.vectors @ vector)
        if not all(stored):
            embedded = self._flags(stored)
            usual = np.median(self.meaning[embedded]) if embedded.any() else 0.0
            guess = usual + _MEANING_OF_WORDS * self.coverage * self.rarity.max(initial=0)
            self.meaning = np.where(embedded, self.meaning, guess)
        if not self.query.has_subject:
            self.meaning = np.zeros(self.size, np.float32)
        usual = self.meaning.sum() / (self.size + _IMAGINED_CANDIDATES)
        self.lead = np.maximum(self.meaning - usual, 0)
        """How far its meaning stands out from the other candidates'."""

    def _match_time(self, period: Period | None, ending: Sequence[int]) -> None:
        nowhere: Column = np.zeros(self.size, bool)
        self.in_period = self.speaks_of_period = self.ends = nowhere
        if period and period.past:
            self.in_period = (self.timestamps >= period.since) & (self.timestamps <= period.until)
        if period and (self.query.has_subject or not self.query.of_saying):
            first, last = (day.toordinal() for day in period.days)
            since, until = self.traits["first_day"], self.traits["last_day"]
            # A passage's dates were read by the clock of UTC, so they may be a day out.
            overlaps = (since <= last + 1) & (until >= first - 1)
            self.speaks_of_period = overlaps & (until - since < last - first + _VAGUE_DAYS)
        if ending:
            lateness = {id: 1 - back / (3 * len(ending)) for back, id in enumerate(ending)}
            self.ends = np.array([lateness.get(id, 0.0) for id in self.fields["id"]])
        self.timely = self.in_period | self.speaks_of_period | (self.ends > 0)
        """Whether it belongs to the time that the query asks about."""

    def _newest_copies(self) -> Column:
        """For each passage, the newest in which its speaker says the same, in the same words."""
        words, roles, names = self.fields["words"], self.fields["role"], self.fields["name"]
        if len(set(words)) == self.size:
            return np.arange(self.size)
        # "The first one" says something else after each question.
        answered = self.before(self.tokens) * self.leans
        setting = self.traits["gist"], answered, self.in_period, self.admitted
        said = list(zip(words, roles, names, *(each.tolist() for each in setting), strict=True))
        by_age = np.lexsort((self.fields["sequence"], self.timestamps)).tolist()
        newest = {said[index]: index for index in by_age}
        return np.fromiter(map(newest.__getitem__, said), np.intp, self.size)


def widen(halves: bytes) -> Vectors:
    """Finite float16 to float32 by moving its bits, five times as fast as numpy's cast."""
    bits = np.frombuffer(halves, "<i2").astype(np.int32)
    bits <<= 13
    bits &= ~0x7000_0000  # Where the sign has spread into the exponent.
    singles = bits.view(np.float32)
    singles *= np.float32(2.0 ** (127 - 15))
    return singles
