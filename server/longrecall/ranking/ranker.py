"""Scores the candidates, and gives the best of them to a search or the relevant to a recall."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from longrecall.fields import moment_at
from longrecall.passages import Passage
from longrecall.ranking import links
from longrecall.ranking.confidence import confidence
from longrecall.ranking.pool import Column, Pool
from longrecall.ranking.signals import SIGNALS, Family
from longrecall.ranking.weights import WEIGHTS, Weights
from longrecall.results import Hit

# A remark shares most of its words with the past by chance.
_IN_A_REMARK: dict[Family, float] = {"meaning": 2.0, "words": 0.3, "setting": 1.0}
_REPEAT = 10.0

_LEAST_CONFIDENCE = 0.1
_LEAST_CHANCE = 1e-4
_CAUTION = 3
_THRIFT = 0.7


class Find(NamedTuple):
    passage: Passage
    score: float
    tokens: int
    """Of its text on a line of the block."""
    explain: dict[str, float] | None = None
    context: tuple["Find", ...] = ()
    """What it answers, or its answer: packed with it if there is room."""
    corrections: tuple["Find", ...] = ()
    """It is never packed without these."""

    def hit(self) -> Hit:
        passage = self.passage
        return Hit(
            id=passage.message,
            session=passage.session,
            role=passage.role,
            name=passage.name,
            timestamp=moment_at(passage.timestamp),
            text=passage.text,
            excerpt=passage.excerpt,
            score=self.score,
            explain=self.explain,
        )


def measure(pool: Pool) -> Column:
    """A row for each of SIGNALS, before it is weighted."""
    values = np.empty((len(SIGNALS), pool.size))
    for row, signal in enumerate(SIGNALS.values()):
        values[row] = signal.measure(pool)
    if pool.query.kind == "remark":
        values *= np.array([_IN_A_REMARK[signal.family] for signal in SIGNALS.values()])[:, None]
    return values


class Ranking:
    def __init__(self, pool: Pool, weights: Weights = WEIGHTS) -> None:
        self.pool, self._weights = pool, weights
        self._shares = _weighted(measure(pool), weights.signals)
        scores = self._shares.sum(axis=0)

        newest = links.newest_copies(pool)
        self._repeats = newest != np.arange(pool.size)
        unique = scores.copy()
        np.maximum.at(unique, newest, scores)
        unique -= _REPEAT * self._repeats
        self._echoes = links.echoes(pool)
        self._eligible = pool.admitted & ~self._repeats & ~self._echoes

        self._scores = unique.copy()
        self._corrections = links.corrections(pool, _best_first(unique, self._eligible))
        for fact, later in self._corrections.items():
            self._scores[later] = np.maximum(self._scores[later], unique[fact] - 0.001)
        self._adjustments = {"repeat": unique - scores, "correction": self._scores - unique}

    @property
    def distinct(self) -> int:
        """How many of the candidates could be recalled."""
        return int(np.count_nonzero(self._eligible))

    @cached_property
    def confidence(self) -> float:
        """How likely it is that the relevant passages bear on the query."""
        answered = self._echoes & self.pool.after(self._eligible & ~self.pool.by_user)
        return confidence(self.pool, self._eligible | answered, self._weights.confidence)

    def best(self, top_k: int, explain: bool) -> list[Hit]:
        """The best passage of each of the best messages."""
        firsts: dict[int, int] = {}
        for index in _best_first(self._scores, self.pool.admitted).tolist():
            if len(firsts) == top_k:
                break
            firsts.setdefault(self.pool.passages[index].arrival, index)
        return [self._find(index, explain).hit() for index in firsts.values()]

    def relevant(self, explain: bool) -> Iterator[Find]:
        """The passages above the floor: the best, then the rest by their worth for each token."""
        if self.confidence < _LEAST_CONFIDENCE or not self._eligible.any():
            return
        pool, scores = self.pool, self._scores
        chances = np.exp(np.where(self._eligible, scores - scores[self._eligible].max(), -np.inf))
        chances *= self.confidence**_CAUTION / chances.sum()
        worth = scores - _THRIFT * np.log(pool.traits["tokens"] + 6)
        worth[chances.argmax()] = np.inf
        partners = links.exchanges(pool, scores)
        for index in _best_first(worth, chances > _LEAST_CHANCE).tolist():
            find = self._find(index, explain)
            if index in partners or index in self._corrections:
                find = find._replace(
                    context=tuple(self._find(i, explain) for i in partners.get(index, ())),
                    corrections=tuple(
                        self._find(i, explain) for i in self._corrections.get(index, ())
                    ),
                )
            yield find

    def _find(self, index: int, explain: bool) -> Find:
        pool, shares = self.pool, None
        if explain:
            parts = dict(zip(SIGNALS, self._shares, strict=True)) | self._adjustments
            shares = {name: float(part[index]) for name, part in parts.items() if part[index]}
        tokens = pool.traits["tokens"].item(index)
        return Find(pool.passages[index], self._scores.item(index), tokens, shares)


def _weighted(values: Column, fitted: Mapping[str, float]) -> Column:
    weights = [signal.weight or fitted.get(name, 0) for name, signal in SIGNALS.items()]
    return values * np.array(weights)[:, None]


def _best_first(scores: Column, among: Column) -> Column:
    chosen = among.nonzero()[0]
    return chosen[np.argsort(-scores[chosen], kind="stable")]
