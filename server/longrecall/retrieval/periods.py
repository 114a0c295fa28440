"""Finds the days that a query asks about, in the user's time zone."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from longrecall.fields import microseconds
from longrecall.ranking.query import Period
from longrecall.ranking.weights import WEIGHTS
from longrecall.text.english.dates import Days, Viewpoint, looks_back, mentions
from longrecall.text.english.queries import BEFORE_A_DATE, may_be_a_name
from longrecall.text.sentences import WORD

_AROUND, _RECENT = (timedelta(WEIGHTS.retrieval[name]) for name in ("days_around", "recent_days"))


def parse_period(text: str, now: datetime, zone: ZoneInfo) -> tuple[Period | None, str]:
    """Returns the span of a text's dates, and the text without those that lie in the past."""
    today = now.astimezone(zone).date()
    # This one letter is two in lower case, which would shift the offsets of the matches.
    lowered = text.replace("İ", "I").lower()
    view = Viewpoint(today, looks_back(WORD.findall(lowered)))
    spans: list[Days] = []
    found = list(mentions(lowered, view))
    # A lone month or weekday may be a name. It then stays in the text, and is only a weak date.
    certain = len(found) != 1 or not may_be_a_name(
        text[: found[0].start], lowered[slice(*found[0][1:])]
    )
    for (first, last), start, end in reversed(found):
        leading = next(BEFORE_A_DATE.finditer(lowered, max(start - 16, 0), start))
        if leading[1] in ("before", "prior to"):
            first -= _AROUND
        elif leading[1] == "after":
            last += _AROUND
        elif leading[1] == "since":
            last = max(last, today)
        spans.append((first, last))
        if certain and _is_past(first, last, view):
            text = text[: leading.start()].rstrip() + text[end:]
    if not spans:
        return None, text
    first, last = min(spans)[0], max(last for _, last in spans)
    since, until = _moment(first, time.min, zone), _moment(last, time.max, zone)
    past = _is_past(first, last, view)
    return Period(
        since, until, (first, last), past, recent=certain and past and today - first <= _RECENT
    ), text


def _is_past(first: date, last: date, view: Viewpoint) -> bool:
    return last < view.today or (first <= view.today and view.looks_back)


def _moment(day: date, clock: time, zone: ZoneInfo) -> int:
    return microseconds(datetime.combine(day, clock, zone))
