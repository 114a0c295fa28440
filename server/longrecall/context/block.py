"""Recalled passages as one dated block of text that fits a budget."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

from longrecall.context.frame import Frame, Part, number_against
from longrecall.fields import moment_at
from longrecall.ranking import Find, line_tokens
from longrecall.results import Hit
from longrecall_embeddings.splitting import runs_on

_MISSES = 8
"""After so many finds in a row that do not fit, the block counts as full."""


class Block(NamedTuple):
    text: str
    hits: list[Hit]
    tokens: int


class _Line(NamedTuple):
    """Lines sort by day first: where clocks go back over midnight, no day is headed twice."""

    day: date
    moment: datetime
    sequence: int
    position: bytes
    label: Part
    find: Find


def pack(
    finds: Iterable[Find], *, budget: int, top_k: int | None, now: datetime, zone: ZoneInfo
) -> Block:
    """Takes each find, in the order given, that still fits. Hits come in time order."""
    today = now.astimezone(zone).date()
    finds, again = itertools.tee(finds)
    packing = _Packing(Frame(today), zone, budget, top_k).fill(finds)
    if number := number_against(packing.said()):
        packing = _Packing(Frame(today, number), zone, budget, top_k).fill(again)
    return packing.block()


class _Packing:
    def __init__(self, frame: Frame, zone: ZoneInfo, budget: int, top_k: int | None) -> None:
        self._frame, self._zone, self._top_k = frame, zone, top_k
        self._left = budget - frame.opening.tokens - frame.closing.tokens
        self._lines: dict[int, _Line] = {}
        self._headings: dict[date, Part] = {}

    def fill(self, finds: Iterable[Find]) -> Self:
        misses = 0
        for find in finds:
            if len(self._lines) == self._top_k or misses == _MISSES:
                break
            taken = (
                self._take_linked(find) if find.corrections or find.context else self._take(find)
            )
            misses = 0 if taken else misses + 1
        return self

    def said(self) -> str:
        passages = [line.find.passage for line in self._lines.values()]
        return "\n".join([f"{passage.name} {passage.text}" for passage in passages])

    def block(self) -> Block:
        if not self._lines:
            return Block("", [], 0)
        opening, closing, headed = self._frame.opening, self._frame.closing, None
        texts, hits, tokens = [opening.text], [], opening.tokens + closing.tokens
        for day, moment, _, _, label, find in _joined(sorted(self._lines.values())):
            if day != headed:
                heading, headed = self._headings[day], day
                texts.append(heading.text)
                tokens += heading.tokens
            texts.append(f"{label.text} {find.passage.text}\n")
            tokens += label.tokens + find.tokens
            hits.append(find.hit(moment))
        return Block("".join([*texts, closing.text]), hits, tokens)

    def _take_linked(self, find: Find) -> bool:
        """Where a fact and its corrections do not all fit, the newest correction goes in alone."""
        before = self._left, len(self._lines), len(self._headings)
        if all(map(self._take, (find, *find.corrections))):
            for each in find.context:
                self._take(each)
            return True
        self._left, lines, headings = before
        while len(self._lines) > lines:
            self._lines.popitem()
        while len(self._headings) > headings:
            self._headings.popitem()
        return bool(find.corrections) and self._take(find.corrections[0])

    def _take(self, find: Find) -> bool:
        passage, frame = find.passage, self._frame
        if passage.id in self._lines:
            return True
        if find.tokens >= self._left or len(self._lines) == self._top_k:
            return False
        if frame.number and frame.number in f"{passage.name} {passage.text}":
            return False
        moment = moment_at(passage.timestamp)
        day = moment.astimezone(self._zone).date()
        label = frame.label(passage.role, passage.name)
        heading = None if day in self._headings else frame.heading(day)
        cost = find.tokens + label.tokens + (heading.tokens if heading else 0)
        if cost > self._left:
            return False
        self._left -= cost
        self._lines[passage.id] = _Line(
            day, moment, passage.sequence, passage.position, label, find
        )
        if heading:
            self._headings[day] = heading
        return True


def _joined(lines: Sequence[_Line]) -> Iterator[_Line]:
    """Passages that follow one another in a message become one line."""
    start = 0
    for end, (line, following) in enumerate(itertools.pairwise([*lines, lines[0]]), 1):
        same_message = following.sequence == line.sequence
        follows = same_message and following.find.passage.previous == line.find.passage.id
        if not (follows and runs_on(line.find.passage.text)):
            yield from _as_one(lines[start:end]) if end - start > 1 else (line,)
            start = end


def _as_one(run: Sequence[_Line]) -> Sequence[_Line]:
    first, finds = run[0], [line.find for line in run]
    text = "".join(find.passage.text for find in finds)
    tokens = line_tokens(text)
    if first.label.tokens + tokens > sum(line.label.tokens + line.find.tokens for line in run):
        return run
    best = max(finds, key=lambda find: find.score)
    whole = best._replace(passage=first.find.passage._replace(text=text), tokens=tokens)
    return [first._replace(find=whole)]
