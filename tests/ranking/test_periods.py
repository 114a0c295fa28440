from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from longrecall.fields import moment_at
from longrecall.retrieval.periods import parse_period

FRIDAY = datetime.fromisoformat("2026-06-05T12:00Z")


def days(text, zone="UTC"):
    period, _ = parse_period(text, FRIDAY, ZoneInfo(zone))
    return period and " ".join(dict.fromkeys(map(str, period.days)))


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("today", "2026-06-05"),
        ("last night", "2026-06-04"),
        ("the day before yesterday", "2026-06-03"),
        ("last Tuesday", "2026-06-02"),
        ("last Friday", "2026-05-29"),
        ("on Saturday", "2026-05-30"),
        ("on Tuesday last week", "2026-05-26"),
        ("last week on Tuesday", "2026-05-26"),
        ("last week", "2026-05-25 2026-05-31"),
        ("this week", "2026-06-01 2026-06-07"),
        ("over the weekend", "2026-05-30 2026-05-31"),
        ("last month", "2026-05-01 2026-05-31"),
        ("last year", "2025-01-01 2025-12-31"),
        ("3 days ago", "2026-06-02"),
        ("two weeks ago", "2026-05-19 2026-05-25"),
        ("a couple of days ago", "2026-06-02 2026-06-04"),
        ("in the past 10 days", "2026-05-26 2026-06-05"),
        ("in March", "2026-03-01 2026-03-31"),
        ("in October", "2025-10-01 2025-10-31"),
        ("last June", "2025-06-01 2025-06-30"),
        ("in February 2024", "2024-02-01 2024-02-29"),
        ("in March last year", "2025-03-01 2025-03-31"),
        ("in early May", "2026-05-01 2026-05-10"),
        ("in the last week of April", "2026-04-22 2026-04-30"),
        ("last summer", "2025-06-01 2025-08-31"),
        ("in 2024", "2024-01-01 2024-12-31"),
        ("on 2025-12-24", "2025-12-24"),
        ("on the 3rd of May", "2026-05-03"),
        ("on Dec. 24, 2025", "2025-12-24"),
        ("on Tuesday, 12 May", "2026-05-12"),
        ("on 24.12.2025", "2025-12-24"),
        ("on 12/24/2025", "2025-12-24"),
        ("on 24/12/2025", "2025-12-24"),
        ("between 1 May and 9 May", "2026-05-01 2026-05-09"),
        ("since Monday", "2026-06-01 2026-06-05"),
        ("in the week before 20 May", "2026-05-13 2026-05-20"),
    ],
)
def test_a_date_is_read_as_people_write_it(when, expected):
    assert days(f"What did I say {when}?") == expected


@pytest.mark.parametrize(
    "text",
    ["every Tuesday", "on Mondays", "you may march on", "31 February", "3/4/2025", "ORD-2024-XK"],
)
def test_what_is_no_certain_date_gives_no_period(text):
    assert days(f"What was {text}?") is None


def test_a_question_about_what_is_to_come_looks_ahead():
    assert days("What is planned for next Monday?") == days("What's on Monday?") == "2026-06-08"
    assert days("Where am I on 4 July?") == "2026-07-04"


def test_a_day_is_the_users_own_even_when_the_clocks_change():
    period, rest = parse_period("What broke on 29 March 2026?", FRIDAY, ZoneInfo("Europe/Berlin"))
    assert str(moment_at(period.since)) == "2026-03-28 23:00:00+00:00"
    assert str(moment_at(period.until + 1)) == "2026-03-29 22:00:00+00:00"
    assert rest == "What broke?"
    assert days("What did I say today?", "Pacific/Kiritimati") == "2026-06-06"
