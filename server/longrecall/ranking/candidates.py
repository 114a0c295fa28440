"""The passages retrieved for one query, as numpy columns in the order of their conversations."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from operator import attrgetter, ne
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from longrecall.ranking.calibration import Calibration
from longrecall.ranking.corpus import Corpus
from longrecall.ranking.query import Period, Query
from longrecall.ranking.weights import WEIGHTS
from longrecall.text.features import FEATURES
from longrecall.text.flags import Flag
from longrecall.text.passages import Passage
from longrecall.text.terms import TERM
from longrecall_embeddings import Vectors

Column: TypeAlias = NDArray[Any] | Any
"""A value for each passage, along the last axis. To a type checker, sums of them are Any."""

_MATCHING = WEIGHTS.matching
_FLAG_BITS = np.array(list(Flag), np.uint32)[:, None]


class Runs:
    """Groups consecutive passages that have the same key, such as a message or a session."""

    def __init__(self, keys: Sequence[object]) -> None:
        self.opens: Column = np.fromiter(map(ne, keys, (None, *keys)), bool, len(keys))
        self.starts = self.opens.nonzero()[0]
        self.number = self.opens.cumsum() - 1

    def best(self, values: Column) -> Column:
        """For each passage, the highest value in its run."""
        return np.maximum.reduceat(values, self.starts, axis=-1).take(self.number, axis=-1)


class Candidates:
    def __init__(
        self,
        query: Query,
        vector: Vectors,
        passages: Sequence[Passage],
        corpus: Corpus,
        admitted: Callable[[Passage], bool],
        calibration: Calibration,
        ending: Sequence[int] = (),
    ) -> None:
        """`vector` is centred. `ending` has the ids that end the previous session, newest first."""
        self.query, self.corpus, self.calibration = query, corpus, calibration
        self.vector, self._admits, self._ending = vector, admitted, ending
        self.passages = sorted(passages, key=attrgetter("session", "position"))
        self.size = len(self.passages)
        self.fields: dict[str, Sequence[Any]] = dict.fromkeys(Passage._fields, ())
        self.fields.update(zip(Passage._fields, zip(*self.passages, strict=True), strict=False))
        self.admitted = self._booleans(map(admitted, self.passages))
        self._read_order()
        self._read_features()
        self._match_words()
        self._match_meaning(vector)
        self._match_time(query.period, ending)
        self._match_facts()
        self.newest = self._newest_copies()
        self.original = (self.newest == np.arange(self.size)) & ~self.echoes
        """Whether it is a copy neither of a newer passage nor of the query."""
        self.eligible = self.admitted & self.original

    def plus(self, more: Sequence[Passage]) -> "Candidates":
        setting = self.corpus, self._admits, self.calibration, self._ending
        return Candidates(self.query, self.vector, [*self.passages, *more], *setting)

    def has(self, flag: Flag) -> Column:
        return self._flags[flag]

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
        """Zeroes the values of copies, which say nothing of the passages around them."""
        return values * self.original

    def in_last_message(self, values: Column) -> Column:
        """For each passage, the highest value in the message before its own, or zero."""
        last = self.before(self.messages.best(values))
        return last[self.messages.starts][self.messages.number]

    def _booleans(self, values: Iterable[object]) -> Column:
        return np.fromiter(values, bool, self.size)

    def _read_order(self) -> None:
        self.messages, self.sessions = Runs(self.fields["sequence"]), Runs(self.fields["session"])
        self.timestamps = np.array(self.fields["timestamp"], np.int64)
        previous = np.array([id or 0 for id in self.fields["previous"]], np.int64)
        self.opens_session = previous == 0
        self.follows = np.zeros(self.size, bool)
        """Whether the passage before it here is the one before it in its session."""
        self.follows[1:] = previous[1:] == np.array(self.fields["id"][:-1], np.int64)
        own = np.arange(self.size)
        back, on = own - self.follows, own + self.after(self.follows)
        self._windows = np.array([back[back], back, own, on, on[on]])

    def _read_features(self) -> None:
        self.by_user = self._booleans(map("user".__eq__, self.fields["role"]))
        speakers = list(zip(self.fields["role"], self.fields["name"], strict=True))
        self.monologue = self.messages.opens & ~Runs(speakers).opens
        """Whether it begins a message that follows one by the same speaker."""
        self.excerpt = self._booleans(self.fields["excerpt"])
        self.features = np.frombuffer(b"".join(self.fields["features"]), FEATURES)
        self.tokens = self.features["tokens"]
        self._flags = dict(zip(Flag, self.features["flags"] & _FLAG_BITS > 0, strict=True))
        self.lengths = np.fromiter(map(len, self.fields["words"]), np.int64) // TERM.itemsize
        asks = self.has(Flag.ASKS)
        self.only_asks = self.has(Flag.ENDS_ASKING) & ~self.has(Flag.FIRST_PERSON)
        terse = (self.lengths <= _MATCHING["short_answer_words"]) & self.before(asks) & ~asks
        self.short_answer = (self.has(Flag.SHORT_ANSWER) | terse) & self.follows & ~self.excerpt

    def _match_facts(self) -> None:
        self.fact_place: Column = np.full(self.size, np.inf)
        """Of the best fact that it states, 0 if that is the one that bears most on the query."""
        self.fact_subject, self.fact_lasting = np.zeros((2, self.size))
        self.in_passing = np.zeros(self.size, bool)
        """Whether that fact is much closer to the query than the whole passage is."""
        facts, texts = self.query.facts, self.fields["text"]
        starts = self.messages.starts.tolist()
        spans = {
            self.fields["sequence"][start]: range(start, end)
            for start, end in pairwise([*starts, self.size])
        }
        stated: dict[int, int] = {}
        for place, fact in enumerate(facts):
            for index in spans.get(fact.sequence, ()):
                if fact.text in texts[index]:
                    stated.setdefault(index, place)
        if not stated:
            return
        at, best = np.array(list(stated)), [facts[place] for place in stated.values()]
        _, _, vectors, self.fact_lasting[at], self.fact_subject[at] = zip(*best, strict=True)
        self.fact_place[at] = list(stated.values())
        products = widen(b"".join(vectors)).reshape(len(at), -1) @ self.vector
        lead = self.calibration.meaning(products) - self.meaning[at]
        self.in_passing[at] = lead > _MATCHING["in_passing_margin"]

    def _match_words(self) -> None:
        words, term_weights, stored = (
            self.query.words,
            self.query.term_weights,
            self.fields["words"],
        )
        self.idf = np.array(
            [self.corpus.relative_idf(w) * term_weights[w] for w in words], np.float32
        )
        """For each word of the query: near 0 if it is everywhere, 1 if in one passage or none."""
        self.known = np.array([word in self.corpus.frequencies for word in words], bool)
        self.shares = self.idf * self.known / max(self.idf @ self.known, 1e-6)
        held = np.frombuffer(b"".join(stored), TERM)["word"].copy()
        matches = np.flatnonzero(np.array(words, np.uint32)[:, None] == held)
        rows, offsets = np.divmod(matches, max(len(held), 1))
        self.offsets = np.zeros((len(words), self.size), np.int32)
        """For each word of the query and each passage, its number in the passage, or 0."""
        self.offsets[rows, self.lengths.cumsum().searchsorted(offsets, side="right")] = offsets + 1
        self.holds = self.offsets > 0
        self.coverage = self.shares @ self.holds
        same_words = self.holds.all(axis=0) & (self.lengths <= len(words) + 1)
        asks_anew = bool(words) and self.query.kind == "question" and not self.query.of_saying
        self.echoes = same_words & self.has(Flag.ENDS_ASKING) & asks_anew
        """Whether it only asks what the query asks."""

    def _match_meaning(self, vector: Vectors) -> None:
        stored, blank = self.fields["vector"], bytes(2 * len(vector))
        self.vectors = widen(b"".join([each or blank for each in stored])).reshape(-1, len(vector))
        self.meaning: Column = self.calibration.meaning(self.vectors @ vector)
        if not all(stored):
            embedded = self._booleans(stored)
            usual = np.median(self.meaning[embedded]) if embedded.any() else 0.0
            # A passage that is not embedded yet is judged by the words that it shares.
            shared = self.coverage * self.idf.max(initial=0)
            guess = usual + _MATCHING["meaning_without_vector"] * shared
            self.meaning = np.where(embedded, self.meaning, guess)
        if not (self.query.has_subject and self.query.readable):
            self.meaning = np.zeros(self.size, np.float32)
        # The prior adds unrelated candidates, so the best of three is not measured against itself.
        usual = self.meaning.sum() / (self.size + _MATCHING["prior_candidates"])
        self.lead = np.maximum(self.meaning - usual, 0)
        """How far its meaning stands out from the other candidates'."""

    def _match_time(self, period: Period | None, ending: Sequence[int]) -> None:
        nowhere: Column = np.zeros(self.size, bool)
        self.in_period = self.speaks_of_period = self.ends = nowhere
        if period and period.past:
            self.in_period = (self.timestamps >= period.since) & (self.timestamps <= period.until)
        if period and (self.query.has_subject or not self.query.of_saying):
            first, last = (day.toordinal() for day in period.days)
            since, until = self.features["first_day"], self.features["last_day"]
            # A passage's dates were read by the clock of UTC, so they may be a day out.
            overlaps = (since <= last + 1) & (until >= first - 1)
            self.speaks_of_period = overlaps & (
                until - since < last - first + _MATCHING["vague_days"]
            )
        if ending:
            lateness = {
                id: 1 - back / (_MATCHING["end_of_session_decay"] * len(ending))
                for back, id in enumerate(ending)
            }
            self.ends = np.array([lateness.get(id, 0.0) for id in self.fields["id"]])
        self.timely = self.in_period | self.speaks_of_period | (self.ends > 0)
        """Whether it belongs to the time that the query asks about."""

    def _newest_copies(self) -> Column:
        """For each passage, the newest in which its speaker says the same, in the same words."""
        words, roles, names = self.fields["words"], self.fields["role"], self.fields["name"]
        if len(set(words)) == self.size:
            return np.arange(self.size)
        # "The first one" says something else after each question.
        answered = self.before(self.tokens) * self.short_answer
        setting = self.features["text_hash"], answered, self.in_period, self.admitted
        said = list(zip(words, roles, names, *(each.tolist() for each in setting), strict=True))
        by_age = np.lexsort((self.fields["sequence"], self.timestamps)).tolist()
        newest = {said[index]: index for index in by_age}
        return np.fromiter(map(newest.__getitem__, said), np.intp, self.size)


def widen(halves: bytes) -> Vectors:
    """Converts finite float16 to float32 by moving bits, five times as fast as numpy's cast."""
    bits = np.frombuffer(halves, "<i2").astype(np.int32)
    bits <<= 13
    bits &= ~0x7000_0000  # The sign has spread into these bits of the exponent.
    singles = bits.view(np.float32)
    singles *= np.float32(2.0 ** (127 - 15))
    return singles
