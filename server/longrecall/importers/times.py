"""Parses the timestamps in imported files, and refuses those that are ambiguous."""

import re
from contextlib import suppress
from datetime import datetime

from dateutil import parser  # type: ignore[import-untyped]

from longrecall.errors import InvalidInput
from longrecall.fields import read_moment

_MAX_CHARACTERS = 80
_MIN_MILLISECONDS = 1e11
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 2)  # noqa: DTZ001 (no offset means UTC)
_REMEDY = "Write it like 2026-03-01T17:00:00Z."


def read_time(value: object) -> datetime | None:
    if isinstance(value, str):
        value = value.strip()
        if re.fullmatch(r"\d{9,16}(\.\d+)?", value):
            value = float(value)
    if value is None or value == "":
        return None
    if isinstance(value, int | float) and _MIN_MILLISECONDS <= value < 1e14:
        value /= 1000
    try:
        with suppress(ValueError):
            return read_moment(value)
        return read_moment(_parse_text(value) if isinstance(value, str) else value)
    except (ValueError, OverflowError) as error:
        raise InvalidInput(
            f"timestamp: {str(value)[:_MAX_CHARACTERS]!r} {error}. {_REMEDY}"
        ) from None


def _parse_text(text: str) -> datetime:
    # dateutil reads GMT+2 as POSIX does, two hours behind. People mean ahead.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)| \([^()]*\)$", "", text[: _MAX_CHARACTERS + 1])
    if re.match(r"\d{4}", text):
        orders = [False]
    else:
        orders = [True] if re.match(r"\d\d?\.\d", text) else [False, True]
    try:
        readings = [
            {parser.parse(text, default=d, dayfirst=order, tzinfos=_offset) for d in _DEFAULTS}
            for order in orders
        ]
    except (parser.ParserError, ArithmeticError):
        raise ValueError("is no date") from None
    if len(readings[0]) > 1:
        raise ValueError("lacks its year, month or day")
    if readings[0] != readings[-1]:
        raise ValueError("could have its day or its month first")
    moment: datetime = readings[0].pop()
    return moment


def _offset(name: str | None, seconds: int | None) -> int:
    if name and seconds is None:
        raise ValueError(f"has the zone {name}, which is no offset")
    return seconds or 0
