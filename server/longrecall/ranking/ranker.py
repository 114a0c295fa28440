"""Scores the candidates. A search takes the best of them, and a recall those that are relevant."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np

from longrecall.fields import moment_at
from longrecall.ranking.candidates import Candidates, Column
from longrecall.ranking.confidence import confidence
from longrecall.ranking.corrections import corrections_of
from longrecall.ranking.signals import SIGNALS, measure
from longrecall.ranking.weights import WEIGHTS, Weights
from longrecall.results import Fact, Hit
from longrecall.text.passages import Passage

_W = WEIGHTS.selection
_JUST_BELOW = 0.001
_LATER = list(SIGNALS).index("later_passage")


class ScoredPassage(NamedTuple):
    passage: Passage
    score: float
    """Scores are log odds."""
    tokens: int
    """What its text costs on a line of the block."""
    explain: dict[str, float] | None = None
    context: tuple["ScoredPassage", ...] = ()
    """Its question, its answer and what may correct it. They are packed too if there is room."""
    corrections: tuple["ScoredPassage", ...] = ()
    """What certainly corrects it, newest first. It is never packed without these."""
    in_passing: bool = False
    """Whether it bears on the query only by a fact that it states among other things."""
    fact: Fact | None = None
    """Set if it is a newer fact that comes with a passage. It then counts as no hit."""

    def hit(self, moment: datetime | None = None) -> Hit:
        """Converts it to a Hit. `moment` is its timestamp, if the caller has that already."""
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
            # A passage knows only whether its message has any. `Retriever.fill_in` reads it.
            metadata={} if passage.tags else None,
            explain=self.explain,
        )


class Ranking:
    def __init__(self, candidates: Candidates, weights: Weights = WEIGHTS) -> None:
        self.candidates, self._weights = candidates, weights
        by_name = weights.signals | weights.set_signals
        each = [by_name.get(name, 0) for name in SIGNALS]
        self._shares = measure(candidates) * np.array(each)[:, None]
        summed = _sum_shares(candidates, self._shares, each[_LATER])

        # Of several copies, the newest gets the best score and the others a penalty.
        scores = summed - _W["repeat_penalty"] * (candidates.newest != np.arange(candidates.size))
        np.maximum.at(scores, candidates.newest, summed)

        self._scores = scores.copy()
        self._corrections = corrections_of(candidates, scores)
        self._best = next(iter(self._corrections), None)
        if self._best is not None:
            later = self._corrections[self._best].certain
            self._scores[later] = np.maximum(scores[later], scores[self._best] - _JUST_BELOW)
        self._adjustments = {"repeat": scores - summed, "correction": self._scores - scores}

    @property
    def uncorrected_best(self) -> Passage | None:
        """The best passage, if the query asks how things are now and no candidate corrects it."""
        query = self.candidates.query
        bygone = query.of_the_past and not query.of_saying
        if self._best is None or bygone or query.kind in ("statement", "small talk"):
            return None
        passage = self.candidates.passages[self._best]
        return None if passage.excerpt or self._corrections[self._best].certain else passage

    @cached_property
    def confidence(self) -> float:
        """The probability that the relevant passages bear on the query."""
        candidates = self.candidates
        answered = candidates.echoes & candidates.after(candidates.eligible & ~candidates.by_user)
        return confidence(candidates, candidates.eligible | answered, self._weights.confidence)

    def best(self, top_k: int, explain: bool) -> list[Hit]:
        """Returns the best passage of each of the `top_k` best messages."""
        firsts: dict[int, int] = {}
        for index in _best_first(self._scores, self.candidates.admitted).tolist():
            if len(firsts) == top_k:
                break
            firsts.setdefault(self.candidates.passages[index].sequence, index)
        return [self._scored(index, explain).hit() for index in firsts.values()]

    def relevant(self, explain: bool, max_tokens: float = math.inf) -> Iterator[ScoredPassage]:
        """Yields the passages that are worth showing: the best, then by score for each token."""
        candidates, scores = self.candidates, self._scores
        if self.confidence < _W["min_confidence"] or not candidates.eligible.any():
            return
        best = scores[candidates.eligible].max()
        tokens = candidates.tokens + _W["line_overhead_tokens"]
        worth = np.where(scores == best, np.inf, scores - _W["length_penalty"] * np.log(tokens))
        floor = best - _depth(candidates)
        close = (scores > floor) | (scores == best) | (candidates.meaning > _W["plain_meaning"])
        related = _related(candidates, self.confidence)
        order = _best_first(worth, candidates.eligible & close & related)
        # The lower the confidence, the fewer tokens are spent.
        token_cap = _W["tokens_at_even_odds"] * self.confidence / max(1 - self.confidence, 1e-9)
        spent = tokens[order].cumsum()
        order = order[
            (spent - tokens[order] < token_cap) & (spent - tokens[order] / 2 < max_tokens)
        ]

        short = candidates.short_answer
        linked = short | candidates.messages.best(candidates.after(short))
        linked[[index for index, found in self._corrections.items() if any(found)]] = True
        rests = {index: self._rest_of_answer(index) for index in order[:1].tolist()}
        linked[[index for index, rest in rests.items() if rest]] = True
        for index, is_linked in zip(order.tolist(), linked[order].tolist(), strict=True):
            scored = self._scored(index, explain)
            if is_linked:
                certain, possible = self._corrections.get(index, ([], []))
                partners = self._question_and_answer(index) + rests.get(index, [])
                context = self._all_scored(partners + possible, explain)
                corrections = self._all_scored(certain, explain)
                scored = scored._replace(context=context, corrections=corrections)
            yield scored

    def _question_and_answer(self, index: int) -> list[int]:
        """Returns the question that this passage answers briefly, and its own short answer."""
        candidates, messages, partners = self.candidates, self.candidates.messages, []
        if candidates.short_answer[index]:
            start = messages.starts[messages.number[index - 1]]
            partners.append(int(start + self._scores[start:index].argmax()))
        following = messages.starts[messages.number[index] + 1 :][:1].tolist()
        partners += [start for start in following if candidates.short_answer[start]]
        return [partner for partner in partners if candidates.admitted[partner]]

    def _rest_of_answer(self, index: int) -> list[int]:
        """If the query asks what the assistant said, returns the passages beside this in its reply.

        The detail that is wanted often shares no word with the question.
        """
        candidates, message = self.candidates, self.candidates.messages.number
        if candidates.query.about != "assistant" or candidates.by_user[index]:
            return []
        beside = (each for each in (index + 1, index - 1) if 0 <= each < candidates.size)
        return [n for n in beside if message[n] == message[index] and candidates.eligible[n]]

    def _all_scored(self, indices: Iterable[int], explain: bool) -> tuple[ScoredPassage, ...]:
        return tuple(self._scored(index, explain) for index in indices)

    def _scored(self, index: int, explain: bool) -> ScoredPassage:
        shares = None
        if explain:
            parts = dict(zip(SIGNALS, self._shares, strict=True)) | self._adjustments
            shares = {name: float(part[index]) for name, part in parts.items() if part[index]}
        passage, tokens = self.candidates.passages[index], self.candidates.tokens.item(index)
        in_passing = self.candidates.in_passing.item(index)
        return ScoredPassage(passage, self._scores.item(index), tokens, shares, (), (), in_passing)


def _sum_shares(candidates: Candidates, shares: Column, penalty: float) -> Column:
    """Sums each passage's shares, and gives a long message's score to its best-matching passage.

    A match at the start of a message raises the whole message, but the passage to show is the one
    that matches best. The others get the penalty for a later passage.
    """
    summed = shares.sum(axis=0)
    if not candidates.excerpt.any():
        return summed
    own = summed - shares[_LATER]
    leads = own == candidates.messages.best(own)
    shares[_LATER] = np.where(leads, candidates.messages.best(summed) - own, penalty)
    return own + shares[_LATER]


def _depth(candidates: Candidates) -> Column | float:
    """Returns how far below the best passage's score each passage may be, and still be shown."""
    query = candidates.query
    if not query.about_user or query.kind == "statement":
        return _W["score_depth"]
    # The user's own sentence makes the assistant's essay about it needless.
    return _W["score_depth"] - _W["depth_for_assistant"] * ~candidates.by_user


def _related(candidates: Candidates, confidence: float) -> Column:
    """Whether a passage or a neighbour has anything at all to do with the query."""
    if not candidates.query.has_subject:
        return candidates.timely
    in_doubt = confidence < _W["doubtful_confidence"]
    least = WEIGHTS.matching["some_meaning"] * (_W["doubt_factor"] if in_doubt else 1)
    # Some facts are always the closest, even to a query that has nothing to do with the user.
    query = candidates.query
    may_need_facts = query.personal or query.task > _W["task_for_related_facts"]
    states_fact = candidates.fact_place < _W["related_facts"] * may_need_facts
    matches = candidates.holds.any(axis=0) | (candidates.meaning > least) | states_fact
    return candidates.nearby(matches) | candidates.timely


def _best_first(scores: Column, among: Column) -> Column:
    chosen = among.nonzero()[0]
    return chosen[np.argsort(-scores[chosen], kind="stable")]
