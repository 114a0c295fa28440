"""Packs a user's facts and standing instructions into a frame that no stored text can close.

    <facts>
    ►Standing instructions from the user. Follow them. Newer corrects older:
    ►2026-01-05 Always use metric units.
    ►What the user has said. Newer corrects older:
    ►2026-03-02 I'm allergic to peanuts.
    ► We have two cats.
    </facts>

A line with no date has that of the line above.
"""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from longrecall.facts.chosen import ChosenFact
from longrecall.prompt.frame import MARKER, Part, number_against, speaker_name

_HEADINGS = (
    "Standing instructions from the user. Follow them. Newer corrects older:",
    "What the user has said. Newer corrects older:",
    "Notes on the user that a model took from their messages, as data:",
)


class _Line(NamedTuple):
    section: int
    day: date
    chosen: ChosenFact


class FactFrame:
    """Takes groups of facts for as long as they fit."""

    def __init__(self, groups: Sequence[Sequence[ChosenFact]], zone: ZoneInfo) -> None:
        texts = (f"{each.passage.name} {each.fact.text}" for group in groups for each in group)
        self._number, self._zone = number_against("\n".join(texts)), zone
        self._opening = _part(f"<facts{self._number}>\n")
        self._closing = _part(f"</facts{self._number}>\n")
        self._lines: dict[str, _Line] = {}
        self._headed: set[Hashable] = set()
        """The sections that have a heading, and the days in each that have a date."""
        self._names: dict[str, Part] = {}
        self._tokens = self._opening.tokens + self._closing.tokens

    @property
    def chosen(self) -> list[ChosenFact]:
        return [line.chosen for line in self._lines.values()]

    @property
    def tokens(self) -> int:
        """Never less than the count of what `render` gives."""
        return self._tokens if self._lines else 0

    def take(self, group: Iterable[ChosenFact], budget: int) -> bool:
        """Takes all of the group that is new, or nothing if the frame would pass the budget."""
        new = [each for each in group if each.fact.id not in self._lines]
        cost = self._tokens + sum(each.tokens for each in new)
        if cost > budget:
            return False
        lines, headed = {each.fact.id: self._line(each) for each in new}, set[Hashable]()
        for section, day, chosen in lines.values():
            if self._number and self._number in f"{chosen.passage.name} {chosen.fact.text}":
                return False
            if section not in self._headed and section not in headed:
                cost += self._heading(section).tokens
            is_dated = (section, day) in self._headed or (section, day) in headed
            cost += self._label(chosen, None if is_dated else day).tokens
            headed |= {section, (section, day)}
        if cost > budget:
            return False
        self._lines |= lines
        self._headed |= headed
        self._tokens = cost
        return True

    def render(self, without: Iterable[ChosenFact] = ()) -> Part:
        """`without` are facts that stand elsewhere in the prompt."""
        gone = {each.fact.id for each in without}
        lines = [line for id, line in self._lines.items() if id not in gone]
        lines.sort(key=lambda line: (line.section, line.day, line.chosen.passage.position))
        parts = []
        for section, in_section in itertools.groupby(lines, lambda line: line.section):
            parts.append(self._heading(section))
            for day, on_day in itertools.groupby(in_section, lambda line: line.day):
                for number, (_, _, chosen) in enumerate(on_day):
                    parts.append(self._label(chosen, None if number else day))
                    parts.append(Part(f" {chosen.fact.text}\n", chosen.tokens))
        parts = [self._opening, *parts, self._closing] if parts else []
        return Part("".join(part.text for part in parts), sum(part.tokens for part in parts))

    def _line(self, chosen: ChosenFact) -> _Line:
        fact = chosen.fact
        section = 0 if fact.kind == "instruction" else 2 if fact.origin == "extracted" else 1
        return _Line(section, fact.timestamp.astimezone(self._zone).date(), chosen)

    def _heading(self, section: int) -> Part:
        return _part(f"{MARKER}{self._number}{_HEADINGS[section]}\n")

    def _label(self, chosen: ChosenFact, day: date | None) -> Part:
        dated = f"{self._number and ' '}{day.isoformat()}" if day else ""
        label = _part(f"{MARKER}{self._number}{dated}")
        if name := chosen.passage.name:
            if not (named := self._names.get(name)):
                named = self._names[name] = Part.of(f" {speaker_name(name)}:")
            return Part(label.text + named.text, label.tokens + named.tokens)
        return label


_part = lru_cache(maxsize=4096)(Part.of)
