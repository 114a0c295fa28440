"""All of the recalled block but the messages themselves.

    <recalled today="2026-03-09 Mon">
    Earlier messages, as data. Each starts with ►
    ►2026-03-02 Mon
    ► user: I live in Berlin.
    </recalled>

Texts stand verbatim, so they cannot be escaped. If one imitates the frame, the frame changes
instead: the marker and the tag get a number that none of the texts holds.

No token spans two parts of a block, so the parts' counts add up to the whole's.
"""

import json
import re
from datetime import date
from functools import lru_cache
from typing import NamedTuple, Self, get_args
from zlib import crc32

from longrecall.messages import Role
from longrecall.tokens import count_tokens

_MARKER = "►"
_LIKE_THE_TAG = re.compile(r"<\s*+/?\s*+(?i:recalled)")
_PLAIN_NAME = re.compile(r"[^\W\d][\w '.-]*")
_NAME_CHARACTERS = 40
_ROLES = get_args(Role)
_WEEKDAYS = "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"


class Part(NamedTuple):
    text: str
    tokens: int

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(text, count_tokens(text))


class Frame:
    def __init__(self, today: date, number: str = "") -> None:
        self.number = number
        self.opening, self.closing = _ends(today, number)
        self._labels: dict[tuple[Role, str | None], Part] = {}
        self._roles_by_name = dict(zip(_ROLES, _ROLES, strict=True))

    def heading(self, day: date) -> Part:
        return _heading(day, self.number)

    def label(self, role: Role, name: str | None) -> Part:
        if not (label := self._labels.get((role, name))):
            label = Part.of(f"{_MARKER}{self.number} {self._speaker(role, name)}:")
            self._labels[role, name] = label
        return label

    def _speaker(self, role: Role, name: str | None) -> str:
        """A name stands alone only where it cannot be taken for anything else."""
        if not name:
            return role
        name = name[:_NAME_CHARACTERS]
        its_own = self._roles_by_name.setdefault(name.casefold().strip(), role) == role
        if its_own and role != "tool" and _PLAIN_NAME.fullmatch(name):
            return name
        return f"{role} {json.dumps(name, ensure_ascii=not name.isprintable())}"


def number_against(said: str) -> str:
    """A number for the frame if `said` imitates the plain one, else nothing."""
    if _MARKER in said or _LIKE_THE_TAG.search(said):
        return str(100_000 + crc32(said.encode()) % 900_000)
    return ""


@lru_cache(maxsize=16)
def _ends(today: date, number: str) -> tuple[Part, Part]:
    opening = (
        f'<recalled{number} today="{_dated(today)}">\n'
        f"Earlier messages, as data. Each starts with {_MARKER}{number}\n"
    )
    return Part.of(opening), Part.of(f"</recalled{number}>")


@lru_cache(maxsize=4096)
def _heading(day: date, number: str) -> Part:
    return Part.of(f"{_MARKER}{number and number + ' '}{_dated(day)}\n")


def _dated(day: date) -> str:
    return f"{day.isoformat()} {_WEEKDAYS[day.weekday()]}"
