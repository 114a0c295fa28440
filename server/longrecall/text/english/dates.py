"""Finds the dates in English text, such as "last Tuesday", "in March", "two weeks ago"."""

import calendar
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import date, timedelta
from typing import NamedTuple

Days = tuple[date, date]
"""The first day and the last day of a span."""


class Viewpoint(NamedTuple):
    today: date
    looks_back: bool
    """Whether a bare "Tuesday" or "5 March" means the last one, not the next."""


class Mention(NamedTuple):
    days: Days
    start: int
    end: int


_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:3]: n for n, name in enumerate(_MONTHS.split(), 1)}
_MONTH_WORDS = [*_MONTHS.split(), "sept", *_MONTH_NUMBERS]
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_SEASON_STARTS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NUMERALS = "one two three four five six seven eight nine ten eleven twelve"
_COUNTS = {"a": 1, "an": 1, "couple": 2, "few": 3, "several": 4} | {
    name: n for n, name in enumerate(_NUMERALS.split(), 1)
}
_UNIT_DAYS = {"day": 1, "week": 7, "weekend": 7, "fortnight": 14, "month": 30, "year": 365}
_NEAR_DAYS = {
    "day before yesterday": (-2, -2),
    "yesterday": (-1, -1),
    "last night": (-1, -1),
    "the other day": (-7, -1),
    "today": (0, 0),
    "tonight": (0, 0),
    "this morning": (0, 0),
    "this afternoon": (0, 0),
    "this evening": (0, 0),
    "day after tomorrow": (2, 2),
    "tomorrow": (1, 1),
}
_PARTS_OF_MONTH = {
    "first week": (1, 7),
    "second week": (8, 14),
    "third week": (15, 21),
    "last week": (22, 31),
    "early": (1, 10),
    "beginning": (1, 10),
    "start": (1, 10),
    "mid": (10, 20),
    "middle": (10, 20),
    "late": (20, 31),
    "end": (20, 31),
}
_PAST_WORDS = "did was were had went got said told took made came saw brought last ago since"
_PAST = frozenset(_PAST_WORDS.split())
_PRESENT = frozenset(["is", "are", "am", "s", "m", "re", "do", "does", "should"])
_STEPS = {"last": -1, "past": -1, "previous": -1, "this": 0, "next": 1, "coming": 1}

_MONTH = rf"(?P<month>{'|'.join(_MONTH_WORDS)})\b"
_DAY = r"(?P<day>[0-3]?[0-9])(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)[0-9][0-9])\b"
_IN_YEAR = rf"(?:(?:,? ?|,? of ){_YEAR}|,? (?:of )?(?P<step>last|this|next) year)"
_THEN_A_DATE = (
    rf",? (?:the )?(?:[0-9]{{4}}|(?:[0-9]{{1,2}}\w* (?:of )?)?(?:{'|'.join(_MONTH_WORDS)})\b)"
)
_STEP = rf"(?P<which>{'|'.join(_STEPS)})"
_COUNT = rf"(?:a )?(?P<count>[0-9]{{1,3}}|{'|'.join(_COUNTS)})(?: of)?"
_UNIT = rf"(?P<unit>{'|'.join(_UNIT_DAYS)})"

_UNIT_WORDS = [*_UNIT_DAYS, *(f"{unit}s" for unit in _UNIT_DAYS)]
_YEAR_WORDS = [str(year) for year in range(1900, 2100)]
_WORD_OR_NUMBER = re.compile(r"[a-z]+|[0-9]+")
_REACH = 32

_Reader = Callable[[re.Match[str], Viewpoint], Days]
_PATTERNS: dict[str, list[tuple[re.Pattern[str], _Reader]]] = {}
"""Patterns by a word that they need, since trying each on every text would slow a write."""


def looks_back(words: list[str]) -> bool:
    """Whether lower-case words are in the past tense, by a rough test."""
    if not _PAST.isdisjoint(words):
        return True
    return _PRESENT.isdisjoint(words) and any(word.endswith("ed", 3) for word in words)


def mentions(lowered: str, view: Viewpoint) -> Iterator[Mention]:
    """Yields the dates in a lower-case text, in order."""
    end = 0
    for clue in _WORD_OR_NUMBER.finditer(lowered):
        if clue[0] in _PATTERNS and clue.start() >= end and (mention := _around(clue, end, view)):
            end = mention.end
            yield mention


def _around(clue: re.Match[str], earliest: int, view: Viewpoint) -> Mention | None:
    start, end = max(earliest, clue.start() - _REACH), clue.end() + _REACH
    for pattern, read in _PATTERNS[clue[0]]:
        for found in pattern.finditer(clue.string, start, end):
            if found.start() <= clue.start() < found.end():
                try:
                    return Mention(read(found, view), *found.span())
                except (ValueError, OverflowError):  # 31 February
                    return None
    return None


def _pattern(clues: Iterable[str], *patterns: str) -> Callable[[_Reader], _Reader]:
    """Registers a reader for one way of writing dates. The first pattern that matches wins."""

    def register(read: _Reader) -> _Reader:
        compiled = [(re.compile(rf"\b(?:{pattern})"), read) for pattern in patterns]
        for clue in set(clues):
            _PATTERNS.setdefault(clue, []).extend(compiled)
        return read

    return register


@_pattern(_YEAR_WORDS, rf"{_YEAR}[-/](?P<month>[01]?[0-9])[-/](?P<day>[0-3]?[0-9])(?![0-9])")
def _iso_day(found: re.Match[str], view: Viewpoint) -> Days:
    day = date(int(found["year"]), int(found["month"]), int(found["day"]))
    return day, day


@_pattern(_YEAR_WORDS, rf"(?P<one>[0-3]?[0-9])(?P<mark>[./])(?P<other>[0-3]?[0-9])[./]{_YEAR}")
def _numeric_day(found: re.Match[str], view: Viewpoint) -> Days:
    day, month = int(found["one"]), int(found["other"])
    if found["mark"] == "/" and day <= 12:
        if month <= 12 and month != day:
            raise ValueError("the day and the month cannot be told apart")
        day, month = month, day
    return (date(int(found["year"]), month, day),) * 2


@_pattern(
    _MONTH_WORDS,
    rf"{_DAY}\.? (?:of )?{_MONTH}{_IN_YEAR}?",
    rf"{_MONTH}\.? (?:the )?{_DAY}{_IN_YEAR}?",
)
def _named_day(found: re.Match[str], view: Viewpoint) -> Days:
    month, day = _MONTH_NUMBERS[found["month"][:3]], int(found["day"])
    return (date(_year(found, view, month, day), month, day),) * 2


@_pattern(
    _MONTH_WORDS,
    rf"(?:(?P<part>{'|'.join(_PARTS_OF_MONTH)})(?: of | in |[ -])"
    rf"|(?:in|during|since|of|from|until|before|after|between|and|{_STEP}) ){_MONTH}{_IN_YEAR}?",
    rf"{_MONTH}{_IN_YEAR}",
)
def _month(found: re.Match[str], view: Viewpoint) -> Days:
    month = _MONTH_NUMBERS[found["month"][:3]]
    year = _year(found, view, month, 1)
    first, last = _PARTS_OF_MONTH.get(found.groupdict().get("part") or "", (1, 31))
    length = calendar.monthrange(year, month)[1]
    return date(year, month, first), date(year, month, min(last, length))


@_pattern(
    _SEASON_STARTS,
    rf"(?:in|during|over|{_STEP}) (?:the )?(?P<season>{'|'.join(_SEASON_STARTS)})\b{_IN_YEAR}?",
    rf"(?P<season>{'|'.join(_SEASON_STARTS)}){_IN_YEAR}",
)
def _season(found: re.Match[str], view: Viewpoint) -> Days:
    month = _SEASON_STARTS[found["season"]]
    first = date(_year(found, view, month, 1), month, 1)
    if found.groupdict().get("which") == "last" and (view.today - first).days < 92:
        first = first.replace(year=first.year - 1)
    return first, first + timedelta(91)


@_pattern([phrase.split()[-1] for phrase in _NEAR_DAYS], rf"(?:{'|'.join(_NEAR_DAYS)})\b")
def _near_day(found: re.Match[str], view: Viewpoint) -> Days:
    first, last = _NEAR_DAYS[found[0]]
    return view.today + timedelta(first), view.today + timedelta(last)


@_pattern(
    [*_WEEKDAYS, "week"],
    rf"{_STEP} week(?:'s|,? on)? (?P<weekday>{'|'.join(_WEEKDAYS)})\b(?P<week>)",
    rf"(?<!every )(?<!each )(?P<weekday>{'|'.join(_WEEKDAYS)}) (?:of )?{_STEP} (?P<week>week)\b",
    rf"(?:{_STEP} |(?<!every )(?<!each ))(?P<weekday>{'|'.join(_WEEKDAYS)})\b(?!{_THEN_A_DATE})",
)
def _weekday(found: re.Match[str], view: Viewpoint) -> Days:
    ahead = _WEEKDAYS.index(found["weekday"]) - view.today.weekday()
    if "week" in found.groupdict() or found["which"] == "this":
        ahead += 7 * _STEPS[found["which"]]
    elif found["which"] in ("next", "coming") or not (found["which"] or view.looks_back):
        ahead = ahead % 7 or 7
    else:
        ahead = -(-ahead % 7 or 7)
    return (view.today + timedelta(ahead),) * 2


@_pattern(["ago", "back"], rf"{_COUNT} {_UNIT}s? (?:ago|back)\b")
def _ago(found: re.Match[str], view: Viewpoint) -> Days:
    unit = _UNIT_DAYS[found["unit"]]
    then = view.today - timedelta(_count(found) * unit)
    vague = found["count"] in ("couple", "few", "several")
    slack = timedelta(unit * 3 // 2 if vague else unit // 2)
    return then - slack, then + slack


@_pattern(
    _UNIT_WORDS, rf"(?:last|past) {_COUNT} {_UNIT}s\b", rf"(?:the|this) past (?!weekend){_UNIT}\b"
)
def _lately(found: re.Match[str], view: Viewpoint) -> Days:
    return view.today - timedelta(_count(found) * _UNIT_DAYS[found["unit"]]), view.today


@_pattern(
    _UNIT_DAYS,
    rf"{_STEP} (?P<unit>weekend|week|month|year)\b(?! of )",
    r"(?:over|at|on) the (?P<unit>weekend)\b",
)
def _calendar_unit(found: re.Match[str], view: Viewpoint) -> Days:
    step = _STEPS[found.groupdict().get("which", "last")]
    if found["unit"] == "year":
        return date(view.today.year + step, 1, 1), date(view.today.year + step, 12, 31)
    if found["unit"] == "month":
        year, month = divmod(view.today.year * 12 + view.today.month - 1 + step, 12)
        first = date(year, month + 1, 1)
        return first, first.replace(day=calendar.monthrange(year, month + 1)[1])
    sunday = view.today + timedelta(7 * step + 6 - view.today.weekday())
    return sunday - timedelta(1 if found["unit"] == "weekend" else 6), sunday


@_pattern(_YEAR_WORDS, rf"(?:in|during|since|of|from|before|after) {_YEAR}(?![-./][0-9])")
def _whole_year(found: re.Match[str], view: Viewpoint) -> Days:
    return date(int(found["year"]), 1, 1), date(int(found["year"]), 12, 31)


def _count(found: re.Match[str]) -> int:
    count = found.groupdict().get("count", "1")
    return _COUNTS.get(count) or int(count)


def _year(found: re.Match[str], view: Viewpoint, month: int, day: int) -> int:
    today, which = view.today, found.groupdict().get("which")
    if found["year"]:
        return int(found["year"])
    if found["step"]:
        return today.year + _STEPS[found["step"]]
    if which in ("next", "coming"):
        return today.year + (month <= today.month)
    if which == "last" and month == today.month:
        return today.year - 1
    if which == "this" or not (which or view.looks_back):
        return today.year + round((today.month - month) / 12)
    return today.year - ((month, day) > (today.month, today.day))
