"""Packs recalled passages into one dated block of text that fits a budget."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

from longrecall.fields import moment_at
from longrecall.prompt.frame import Frame, Part, number_against
from longrecall.prompt.message import PromptMessage
from longrecall.ranking.ranker import ScoredPassage
from longrecall.results import Fact, Hit
from longrecall.text.features import line_tokens
from longrecall.text.passages import Passage
from longrecall.text.tokens import count_tokens
from longrecall_embeddings.splitting import runs_on

_MISSES = 8
"""After so many passages in a row that do not fit, the block counts as full."""


class Block(NamedTuple):
    text: str
    hits: list[Hit]
    tokens: int
    facts: Sequence[Fact] = ()

    def as_message(self) -> PromptMessage:
        """Only the closing tag is counted again, since it may share a token with what follows."""
        last_line = self.text.rindex("\n") + 1
        counted = self.text[:last_line], self.tokens - count_tokens(self.text[last_line:])
        return PromptMessage({"role": "user", "content": self.text}, counted=counted)


class _Line(NamedTuple):
    """Lines sort by day first, so no day gets two headings when clocks go back over midnight."""

    day: date
    moment: datetime
    sequence: int
    position: bytes
    id: int
    label: Part
    scored: ScoredPassage


def pack(
    ranked: Iterable[ScoredPassage],
    *,
    budget: int,
    top_k: int | None,
    now: datetime,
    zone: ZoneInfo,
    then: Iterable[ScoredPassage] = (),
) -> Block:
    """Takes each passage of `ranked` that still fits, and of `then`. Hits come in time order."""
    today = now.astimezone(zone).date()
    (ranked, again), (then, then_again) = itertools.tee(ranked), itertools.tee(then)
    packing = _Packing(Frame(today), zone, budget, top_k).fill(ranked).fill(then)
    if number := number_against(packing.said()):
        packing = _Packing(Frame(today, number), zone, budget, top_k).fill(again).fill(then_again)
    return packing.block()


class _Packing:
    def __init__(self, frame: Frame, zone: ZoneInfo, budget: int, top_k: int | None) -> None:
        self._frame, self._zone, self._top_k = frame, zone, top_k
        self._left = budget - frame.opening.tokens - frame.closing.tokens
        self._lines: dict[int, _Line] = {}
        self._headings: dict[date, Part] = {}

    def fill(self, ranked: Iterable[ScoredPassage]) -> Self:
        misses = 0
        for scored in ranked:
            if self._is_full() or misses == _MISSES:
                break
            taken = (
                self._take_linked(scored)
                if scored.corrections or scored.context
                else self._take(scored)
            )
            misses = 0 if taken else misses + 1
        return self

    def said(self) -> str:
        passages = [line.scored.passage for line in self._lines.values()]
        return "\n".join([f"{passage.name} {passage.text}" for passage in passages])

    def block(self) -> Block:
        if not self._lines:
            return Block("", [], 0)
        opening, closing, headed = self._frame.opening, self._frame.closing, None
        lines = [line for line in self._lines.values() if not self._covers(line.scored.passage)]
        texts, hits, tokens = [opening.text], [], opening.tokens + closing.tokens
        for day, moment, *_, label, scored in _joined(sorted(lines)):
            if day != headed:
                heading, headed = self._headings[day], day
                texts.append(heading.text)
                tokens += heading.tokens
            texts.append(f"{label.text} {scored.passage.text}\n")
            tokens += label.tokens + scored.tokens
            if not scored.fact:
                hits.append(scored.hit(moment))
        facts = [line.scored.fact for line in lines if line.scored.fact]
        return Block("".join([*texts, closing.text]), hits, tokens, facts)

    def _is_full(self) -> bool:
        return self._top_k is not None and self._top_k == sum(
            not line.scored.fact for line in self._lines.values()
        )

    def _covers(self, sentence: Passage) -> bool:
        """Whether it is a piece cut from a message, and a whole passage here has the same text."""
        return sentence.id < 0 and any(
            id > 0 and sentence.text in line.scored.passage.text for id, line in self._lines.items()
        )

    def _take_linked(self, scored: ScoredPassage) -> bool:
        """If a passage and its corrections do not all fit, the newest correction goes in alone."""
        before = self._left, len(self._lines), len(self._headings)
        if all(map(self._take, (scored, *scored.corrections))):
            for each in scored.context:
                self._take(each)
            return True
        self._left, lines, headings = before
        while len(self._lines) > lines:
            self._lines.popitem()
        while len(self._headings) > headings:
            self._headings.popitem()
        return bool(scored.corrections) and self._take(scored.corrections[0])

    def _take(self, scored: ScoredPassage) -> bool:
        passage, frame = scored.passage, self._frame
        if passage.id in self._lines or self._covers(passage):
            return True
        if scored.tokens >= self._left or (self._is_full() and not scored.fact):
            return False
        if frame.number and frame.number in f"{passage.name} {passage.text}":
            return False
        moment = moment_at(passage.timestamp)
        day = moment.astimezone(self._zone).date()
        label = frame.label(passage.role, passage.name)
        heading = None if day in self._headings else frame.heading(day)
        cost = scored.tokens + label.tokens + (heading.tokens if heading else 0)
        if cost > self._left:
            return False
        self._left -= cost
        self._lines[passage.id] = _Line(
            day, moment, passage.sequence, passage.position, passage.id, label, scored
        )
        if heading:
            self._headings[day] = heading
        return True


def _joined(lines: Sequence[_Line]) -> Iterator[_Line]:
    """Passages that follow one another in a message become one line."""
    start = 0
    for end, (line, following) in enumerate(itertools.pairwise([*lines, lines[0]]), 1):
        same_message = following.sequence == line.sequence
        follows = same_message and following.scored.passage.previous == line.scored.passage.id
        if not (follows and runs_on(line.scored.passage.text)):
            yield from _as_one(lines[start:end]) if end - start > 1 else (line,)
            start = end


def _as_one(run: Sequence[_Line]) -> Sequence[_Line]:
    first, ranked = run[0], [line.scored for line in run]
    text = "".join(scored.passage.text for scored in ranked)
    tokens = line_tokens(text)
    if first.label.tokens + tokens > sum(line.label.tokens + line.scored.tokens for line in run):
        return run
    best = max(ranked, key=lambda scored: scored.score)
    whole = best._replace(passage=first.scored.passage._replace(text=text), tokens=tokens)
    return [first._replace(scored=whole)]
