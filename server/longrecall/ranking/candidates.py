"""The passages retrieved for one query, as numpy columns in the order of their conversations."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from longrecall.ranking.calibration import Calibration
from longrecall.ranking.corpus import Corpus
from longrecall.ranking.query import Period, Query
from longrecall.ranking.weights import WEIGHTS
from longrecall.text.flags import Flag
from longrecall.text.passages import Filter
from longrecall.text.records import RECORD, ROLES, Candidate
from longrecall.text.terms import TERM
from longrecall_embeddings import Vectors

Column: TypeAlias = NDArray[Any] | Any
"""A value for each passage, along the last axis. To a type checker, sums of them are Any."""

_MATCHING = WEIGHTS.matching
_FLAG_BITS = np.array(list(Flag), np.uint32)[:, None]


class Runs:
    """Groups consecutive passages that have the same key, such as a message or a session."""

    def __init__(self, keys: Column) -> None:
        self.opens = _differs_from_last(keys)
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
        found: Iterable[Candidate],
        corpus: Corpus,
        filter: Filter,
        calibration: Calibration,
        ending: Sequence[int] = (),
    ) -> None:
        """`vector` is centred. `ending` has the ids that end the previous session, newest first."""
        self.query, self.corpus, self.calibration = query, corpus, calibration
        self.vector, self._filter, self._ending = vector, filter, ending
        self._found = sorted(found, key=attrgetter("order"))
        self.passages = [each.passage for each in self._found]
        self.size = len(self.passages)
        self.records = np.frombuffer(b"".join([each.record for each in self._found]), RECORD)
        self.admitted = self._admitted(filter)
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

    def plus(self, more: Sequence[Candidate]) -> "Candidates":
        setting = self.corpus, self._filter, self.calibration, self._ending
        return Candidates(self.query, self.vector, [*self._found, *more], *setting)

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

    def _admitted(self, filter: Filter) -> Column:
        if filter != Filter(filter.roles):
            return np.fromiter(map(filter.admits, self.passages), bool, self.size)
        return np.array([role in (filter.roles or ROLES) for role in ROLES])[self.records["role"]]

    def _read_order(self) -> None:
        records = self.records
        self.messages, self.sessions = Runs(records["sequence"]), Runs(records["session"])
        self.timestamps, previous = records["timestamp"], records["previous"]
        self.opens_session = previous == 0
        self.follows = np.zeros(self.size, bool)
        """Whether the passage before it here is the one before it in its session."""
        self.follows[1:] = previous[1:] == records["id"][:-1]
        own = np.arange(self.size)
        back, on = own - self.follows, own + self.after(self.follows)
        self._windows = np.array([back[back], back, own, on, on[on]])

    def _read_features(self) -> None:
        records = self.records
        self.by_user = records["role"] == ROLES.index("user")
        self.monologue = self.messages.opens & ~_differs_from_last(records["speaker"])
        """Whether it begins a message that follows one by the same speaker."""
        self.excerpt, self.lengths = records["excerpt"].copy(), records["terms"].copy()
        self.features = records["features"]
        self.tokens = self.features["tokens"].copy()
        self._flags = dict(zip(Flag, self.features["flags"] & _FLAG_BITS > 0, strict=True))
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
        if not (facts := self.query.facts):
            return
        sequences = np.array([fact.sequence for fact in facts])
        places, indices = np.divmod(
            np.flatnonzero(sequences[:, None] == self.records["sequence"].copy()), self.size or 1
        )
        stated: dict[int, int] = {}
        for place, index in zip(places.tolist(), indices.tolist(), strict=True):
            if facts[place].text in self.passages[index].text:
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
        words, term_weights = self.query.words, self.query.term_weights
        self.idf = np.array(
            [self.corpus.relative_idf(w) * term_weights[w] for w in words], np.float32
        )
        """For each word of the query: near 0 if it is everywhere, 1 if in one passage or none."""
        self.known = np.array([word in self.corpus.frequencies for word in words], bool)
        self.shares = self.idf * self.known / max(self.idf @ self.known, 1e-6)
        held = np.frombuffer(b"".join([p.words for p in self.passages]), TERM)["word"].copy()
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
        embedded, blank = self.records["embedded"], bytes(2 * len(vector))
        stored = b"".join([passage.vector or blank for passage in self.passages])
        self.vectors = widen(stored).reshape(-1, len(vector))
        self.meaning: Column = self.calibration.meaning(self.vectors @ vector)
        if not embedded.all():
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
            self.ends = np.array([lateness.get(passage.id, 0.0) for passage in self.passages])
        self.timely = self.in_period | self.speaks_of_period | (self.ends > 0)
        """Whether it belongs to the time that the query asks about."""

    def _newest_copies(self) -> Column:
        """For each passage, the newest in which its speaker says the same, in the same words."""
        wordings = self.records["wording"].tolist()
        if len(set(wordings)) == self.size:
            return np.arange(self.size)
        # "The first one" says something else after each question.
        answered = self.before(self.tokens) * self.short_answer
        setting = answered, self.in_period, self.admitted
        said = list(zip(wordings, *(each.tolist() for each in setting), strict=True))
        by_age = np.lexsort((self.records["sequence"], self.timestamps)).tolist()
        newest = {said[index]: index for index in by_age}
        return np.fromiter(map(newest.__getitem__, said), np.intp, self.size)


def _differs_from_last(keys: Column) -> Column:
    differs = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=differs[1:])
    return differs


def widen(halves: bytes) -> Vectors:
    """Converts finite float16 to float32 by moving bits, five times as fast as numpy's cast."""
    bits = np.frombuffer(halves, "<i2").astype(np.int32)
    bits <<= 13
    bits &= ~0x7000_0000  # The sign has spread into these bits of the exponent.
    singles = bits.view(np.float32)
    singles *= np.float32(2.0 ** (127 - 15))
    return singles
