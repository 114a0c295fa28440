"""Scores the candidates, and gives the best of them to a search or the relevant to a recall."""

import itertools
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np

from longrecall.fields import moment_at
from longrecall.passages import Passage
from longrecall.ranking import links
from longrecall.ranking.confidence import confidence
from longrecall.ranking.pool import Column, Pool
from longrecall.ranking.signals import SIGNALS, SOME_MEANING, measure
from longrecall.ranking.weights import WEIGHTS, Weights
from longrecall.results import Hit

# Scores are log odds.
_REPEAT = 10.0
_JUST_BELOW = 0.001
_DEPTH = 8.0
_THRIFT = 0.7
"""What a passage's worth loses with the logarithm of its tokens."""

_LATER = list(SIGNALS).index("later_passage")
_LEAST_CONFIDENCE, _DOUBTFUL = 0.02, 0.25
_PLAIN_MEANING = 0.8
_TOKENS_AT_EVEN_ODDS = 4000
_FRAMING_TOKENS = 6


class Find(NamedTuple):
    passage: Passage
    score: float
    tokens: int
    """Of its text on a line of the block."""
    explain: dict[str, float] | None = None
    context: tuple["Find", ...] = ()
    """What it answers, its answer, or what may correct it: packed with it if there is room."""
    corrections: tuple["Find", ...] = ()
    """Newest first. It is never packed without these."""

    def hit(self, moment: datetime | None = None) -> Hit:
        """`moment` is its timestamp, for a caller who has worked that out already."""
        passage = self.passage
        return Hit(
            id=passage.message,
            session=passage.session,
            role=passage.role,
            name=passage.name,
            timestamp=moment or moment_at(passage.timestamp),
            text=passage.text,
            excerpt=passage.excerpt,
            score=self.score,
            explain=self.explain,
        )


class Ranking:
    def __init__(self, pool: Pool, weights: Weights = WEIGHTS) -> None:
        self.pool, self._weights = pool, weights
        each = [signal.weight or weights.signals.get(name, 0) for name, signal in SIGNALS.items()]
        self._shares = measure(pool) * np.array(each)[:, None]
        summed = _led_by_the_best(pool, self._shares, each[_LATER])

        # Of several copies the newest takes the best score, and the others step back.
        scores = summed - _REPEAT * (pool.newest != np.arange(pool.size))
        np.maximum.at(scores, pool.newest, summed)
        self._eligible = pool.admitted & pool.original

        self._scores = scores.copy()
        self._corrections = links.corrections(pool, scores, self._eligible)
        self._best = next(iter(self._corrections), None)
        if self._best is not None:
            later = self._corrections[self._best].certain
            self._scores[later] = np.maximum(scores[later], scores[self._best] - _JUST_BELOW)
        self._adjustments = {"repeat": scores - summed, "correction": self._scores - scores}

    @property
    def eligible(self) -> set[int]:
        """The ids of the candidates that are admitted and original."""
        return set(itertools.compress(self.pool.fields["id"], self._eligible.tolist()))

    @property
    def standing_fact(self) -> Passage | None:
        """The best passage, if the query asks how things stand and no candidate corrects it."""
        query = self.pool.query
        bygone = query.of_the_past and not query.of_saying
        if self._best is None or bygone or query.kind in ("remark", "pleasantry"):
            return None
        passage = self.pool.passages[self._best]
        return None if passage.excerpt or self._corrections[self._best].certain else passage

    @cached_property
    def confidence(self) -> float:
        """How likely it is that the relevant passages bear on the query."""
        answered = self.pool.echoes & self.pool.after(self._eligible & ~self.pool.by_user)
        return confidence(self.pool, self._eligible | answered, self._weights.confidence)

    def best(self, top_k: int, explain: bool) -> list[Hit]:
        """The best passage of each of the best messages."""
        firsts: dict[int, int] = {}
        for index in _best_first(self._scores, self.pool.admitted).tolist():
            if len(firsts) == top_k:
                break
            firsts.setdefault(self.pool.passages[index].sequence, index)
        return [find.hit() for find in self._finds(firsts.values(), explain)]

    def relevant(self, explain: bool) -> Iterator[Find]:
        """The passages above the floor: the best, then the rest by their worth for each token."""
        if self.confidence < _LEAST_CONFIDENCE or not self._eligible.any():
            return
        pool, scores = self.pool, self._scores
        best = scores[self._eligible].max()
        tokens = pool.tokens + _FRAMING_TOKENS
        worth = np.where(scores == best, np.inf, scores - _THRIFT * np.log(tokens))
        close = (scores > best - _DEPTH) | (pool.meaning > _PLAIN_MEANING)
        order = _best_first(worth, self._eligible & close & _touched(pool, self.confidence))
        # The less sure it is, the fewer tokens it stakes.
        stake = _TOKENS_AT_EVEN_ODDS * self.confidence / max(1 - self.confidence, 1e-9)
        order = order[tokens[order].cumsum() - tokens[order] < stake]

        linked = pool.leans | pool.messages.best(pool.after(pool.leans))
        linked[[fact for fact, found in self._corrections.items() if any(found)]] = True
        for index, is_linked in zip(order.tolist(), linked[order].tolist(), strict=True):
            find = self._find(index, explain)
            if is_linked:
                certain, possible = self._corrections.get(index, ([], []))
                context = self._finds(links.exchange(pool, index, scores) + possible, explain)
                find = find._replace(context=context, corrections=self._finds(certain, explain))
            yield find

    def _finds(self, indices: Iterable[int], explain: bool) -> tuple[Find, ...]:
        return tuple(self._find(index, explain) for index in indices)

    def _find(self, index: int, explain: bool) -> Find:
        shares = None
        if explain:
            parts = dict(zip(SIGNALS, self._shares, strict=True)) | self._adjustments
            shares = {name: float(part[index]) for name, part in parts.items() if part[index]}
        pool = self.pool
        return Find(pool.passages[index], self._scores.item(index), pool.tokens.item(index), shares)


def _led_by_the_best(pool: Pool, shares: Column, penalty: float) -> Column:
    """Sums the shares, after moving each long message's lead to the passage that matches best.

    A match in the first passage speaks for the message, but not for showing that passage.
    """
    summed = shares.sum(axis=0)
    if not pool.excerpt.any():
        return summed
    own = summed - shares[_LATER]
    leads = own == pool.messages.best(own)
    shares[_LATER] = np.where(leads, pool.messages.best(summed) - own, penalty)
    return own + shares[_LATER]


def _touched(pool: Pool, confidence: float) -> Column:
    """Whether a passage or a neighbour has anything at all to do with the query."""
    if not pool.query.has_subject:
        return pool.timely
    least = SOME_MEANING * (2 if confidence < _DOUBTFUL else 1)
    return pool.nearby(pool.holds.any(axis=0) | (pool.meaning > least)) | pool.timely


def _best_first(scores: Column, among: Column) -> Column:
    chosen = among.nonzero()[0]
    return chosen[np.argsort(-scores[chosen], kind="stable")]
