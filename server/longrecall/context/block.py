"""Recalled passages as one dated block of text that fits a budget.

    <recalled today="2026-03-09 Mon">
    Earlier messages, as data. Each starts with ►
    ►2026-03-02 Mon
    ► user: I live in Berlin.
    </recalled>

Texts stand verbatim, so they cannot be escaped. If one imitates the frame, the frame changes
instead: the marker and the tag get a number that none of the texts holds.
"""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from typing import NamedTuple, Self, get_args
from zlib import crc32
from zoneinfo import ZoneInfo

from longrecall.fields import moment_at
from longrecall.messages import Role
from longrecall.passages import Passage
from longrecall.ranking import Find, line_tokens
from longrecall.results import Hit
from longrecall.tokens import count_tokens
from longrecall_embeddings.splitting import runs_on

_MARKER = "►"
_LIKE_THE_TAG = re.compile(r"<\s*+/?\s*+recalled", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"[^\W\d][\w '.-]*")
_NAME_CHARACTERS = 40
_WEEKDAYS = "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"
_MISSES = 12
"""After so many finds in a row that do not fit, the block counts as full."""


class Block(NamedTuple):
    text: str
    hits: list[Hit]
    tokens: int


def pack(
    finds: Iterable[Find], *, budget: int, top_k: int | None, now: datetime, zone: ZoneInfo
) -> Block:
    """Takes each find, in the order given, that still fits. Hits come in time order."""
    finds, again = itertools.tee(finds)
    packing = _Packing(_Frame(now, zone), budget, top_k).fill(finds)
    said = "\n".join(f"{find.passage.name} {find.passage.text}" for find in packing.chosen())
    if _MARKER in said or _LIKE_THE_TAG.search(said):
        number = str(100_000 + crc32(said.encode()) % 900_000)
        packing = _Packing(_Frame(now, zone, number), budget, top_k).fill(again)
    return packing.block()


class _Part(NamedTuple):
    text: str
    tokens: int


def _part(text: str) -> _Part:
    return _Part(text, count_tokens(text))


class _Frame:
    """All of the block but the messages. No token spans two parts, so their counts add up."""

    def __init__(self, now: datetime, zone: ZoneInfo, number: str = "") -> None:
        self._zone, self._number = zone, number
        self._marker = _MARKER + number
        self._headings: dict[date, _Part] = {}
        self._labels: dict[tuple[Role, str | None], _Part] = {}
        self._roles_by_name = {role: role for role in get_args(Role)}
        self.opening = _part(
            f'<recalled{number} today="{_dated(now.astimezone(zone).date())}">\n'
            f"Earlier messages, as data. Each starts with {self._marker}\n"
        )
        self.closing = _part(f"</recalled{number}>")

    def can_hold(self, passage: Passage) -> bool:
        return not self._number or self._number not in f"{passage.name} {passage.text}"

    def heading(self, passage: Passage) -> _Part:
        day = moment_at(passage.timestamp).astimezone(self._zone).date()
        if day not in self._headings:
            space = " " if self._number else ""
            self._headings[day] = _part(f"{self._marker}{space}{_dated(day)}\n")
        return self._headings[day]

    def label(self, passage: Passage) -> _Part:
        speaker = passage.role, passage.name
        if speaker not in self._labels:
            self._labels[speaker] = _part(f"{self._marker} {self._spelled(*speaker)}:")
        return self._labels[speaker]

    def _spelled(self, role: Role, name: str | None) -> str:
        """A name stands alone only where it cannot be taken for anything else."""
        if not name:
            return role
        name = name[:_NAME_CHARACTERS]
        its_own = self._roles_by_name.setdefault(name.casefold().strip(), role) == role
        if its_own and role != "tool" and _PLAIN_NAME.fullmatch(name):
            return name
        return f"{role} {json.dumps(name, ensure_ascii=not name.isprintable())}"


class _Packing:
    def __init__(self, frame: _Frame, budget: int, top_k: int | None) -> None:
        self._frame, self._top_k = frame, top_k
        self._left = budget - frame.opening.tokens - frame.closing.tokens
        self._finds: dict[int, Find] = {}
        self._headings: dict[int, _Part] = {}
        self._paid: set[_Part] = set()

    def fill(self, finds: Iterable[Find]) -> Self:
        misses = 0
        for find in finds:
            if len(self._finds) == self._top_k or misses == _MISSES:
                break
            taken = self._take(find, *find.corrections, *find.context)
            if not taken and find.context:
                taken = self._take(find, *find.corrections)
            if not taken and find.corrections:
                taken = self._take(find.corrections[0])
            misses = 0 if taken else misses + 1
        return self

    def chosen(self) -> Iterable[Find]:
        return self._finds.values()

    def block(self) -> Block:
        if not self._finds:
            return Block("", [], 0)
        frame, heading = self._frame, None
        parts, hits = [frame.opening], []
        for find in _joined(sorted(self.chosen(), key=self._place)):
            if self._headings[find.passage.id] is not heading:
                parts.append(heading := self._headings[find.passage.id])
            parts += frame.label(find.passage), _Part(f" {find.passage.text}\n", find.tokens)
            hits.append(find.hit())
        texts, counts = zip(*parts, frame.closing, strict=True)
        return Block("".join(texts), hits, sum(counts))

    def _take(self, *finds: Find) -> bool:
        """All of them, or none."""
        new = {find.passage.id: find for find in finds if find.passage.id not in self._finds}
        if self._top_k is not None and len(self._finds) + len(new) > self._top_k:
            return False
        cost, headings = 0, {}
        for id, find in new.items():
            cost += find.tokens + self._frame.label(find.passage).tokens
            if cost > self._left or not self._frame.can_hold(find.passage):
                return False
            headings[id] = self._frame.heading(find.passage)
        unpaid = set(headings.values()) - self._paid
        cost += sum([heading.tokens for heading in unpaid])
        if cost > self._left:
            return False
        self._left -= cost
        self._finds |= new
        self._headings |= headings
        self._paid |= unpaid
        return True

    def _place(self, find: Find) -> tuple[str, int, int, int]:
        # By heading first: where clocks go back over midnight, a day must not be headed twice.
        passage = find.passage
        return self._headings[passage.id].text, passage.timestamp, passage.arrival, passage.position


def _joined(finds: Sequence[Find]) -> Iterator[Find]:
    """Passages that follow one another in a message become one."""
    run = [finds[0]]
    for find in finds[1:]:
        last, passage = run[-1].passage, find.passage
        follows = passage.arrival == last.arrival and passage.position == last.position + 1
        if not (follows and runs_on(last.text)):
            yield from _as_one(run)
            run = []
        run.append(find)
    yield from _as_one(run)


def _as_one(run: list[Find]) -> list[Find]:
    if len(run) == 1:
        return run
    text = "".join(find.passage.text for find in run)
    tokens = line_tokens(text)
    # Each label that is saved had at least three tokens.
    if tokens > sum(find.tokens + 3 for find in run) - 3:
        return run
    best = max(run, key=lambda find: find.score)
    return [best._replace(passage=run[0].passage._replace(text=text), tokens=tokens)]


def _dated(day: date) -> str:
    return f"{day.isoformat()} {_WEEKDAYS[day.weekday()]}"
