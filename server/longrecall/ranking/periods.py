"""The days that a query asks about, by the user's clock."""

import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from longrecall.fields import microseconds
from longrecall.ranking.dates import Days, Viewpoint, looks_back, mentions

_WEEK = timedelta(7)
_FRESH = 2 * _WEEK
_WORD = re.compile(r"\w+")
_LEADING = re.compile(r"(?:\b(before|prior to|after|since|on|in|as of|of|during) (?:the )?)?\Z")


class Period(NamedTuple):
    since: int
    until: int
    """In microseconds, both included."""
    days: Days
    past: bool
    """False for the "today" of "What should I cook today?", which is not when it was said."""
    fresh: bool
    """People are sure of a date in the last two weeks, and misremember older ones."""


def read_period(text: str, now: datetime, zone: ZoneInfo) -> tuple[Period | None, str]:
    """The span of a text's dates, and the text without those that only say when something was."""
    today = now.astimezone(zone).date()
    # This one letter is two in lower case, which would shift the places found.
    lowered = text.replace("İ", "I").lower()
    view = Viewpoint(today, looks_back(_WORD.findall(lowered)))
    spans: list[Days] = []
    for (first, last), start, end in reversed(list(mentions(lowered, view))):
        leading = next(_LEADING.finditer(lowered, max(start - 16, 0), start))
        if leading[1] in ("before", "prior to"):
            first -= _WEEK
        elif leading[1] == "after":
            last += _WEEK
        elif leading[1] == "since":
            last = max(last, today)
        spans.append((first, last))
        if _is_past(first, last, view):
            text = text[: leading.start()].rstrip() + text[end:]
    if not spans:
        return None, text
    first, last = min(spans)[0], max(last for _, last in spans)
    since, until = _moment(first, time.min, zone), _moment(last, time.max, zone)
    past = _is_past(first, last, view)
    return Period(since, until, (first, last), past, fresh=past and today - first <= _FRESH), text


def _is_past(first: date, last: date, view: Viewpoint) -> bool:
    return last < view.today or (first <= view.today and view.looks_back)


def _moment(day: date, clock: time, zone: ZoneInfo) -> int:
    return microseconds(datetime.combine(day, clock, zone))
