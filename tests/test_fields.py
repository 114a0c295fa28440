from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longrecall.errors import InvalidInput
from longrecall.fields import Duration, Id, Metadata, Moment, checked, read_duration, write_duration

FIVE_PM = datetime(2026, 3, 1, 17, tzinfo=UTC)


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-01T17:00Z",
        "2026-03-01T17:00:00",
        "2026-03-01 17:00:00.000+00:00",
        "2026-03-02T02:00+09:00",
        "20260301T170000Z",
        1772384400,
        1772384400.0,
        "1772384400",
    ],
)
def test_a_moment_is_read_in_any_spelling(spelling):
    assert checked(Moment, spelling) == FIVE_PM


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (1772384400000, "milliseconds"),
        ("1772384400000", "milliseconds"),
        (float("nan"), "Unix seconds"),
        ("01/03/2026", "ISO 8601"),
        (True, "ISO 8601"),
        ("0001-01-01T00:00+09:00", "1900"),
    ],
)
def test_an_unclear_moment_is_refused_by_name(value, cause):
    with pytest.raises(InvalidInput, match=cause):
        checked(Moment, value)


@pytest.mark.parametrize("id", ["", "a/b", "a\n", "a\x00", "a\x85", "x" * 257, "\ud83d", 7])
def test_a_bad_id_is_refused(id):
    with pytest.raises(InvalidInput, match="user"):
        checked(Id, id, "user")


@given(st.integers(1, 10**9))
def test_a_duration_reads_back_as_it_is_written(seconds):
    assert read_duration(write_duration(timedelta(seconds=seconds))).total_seconds() == seconds


@pytest.mark.parametrize("value", ["soon", "-1h", "0s", "1y", "9" * 400, True])
def test_a_bad_duration_is_refused(value):
    with pytest.raises(InvalidInput):
        checked(Duration, value)


def test_metadata_past_its_limits_is_refused():
    deep = {}
    for _ in range(5000):
        deep = {"a": deep}
    for value, cause in (deep, "nested"), ({"a": "x" * 70_000}, "larger"), ({"a": {1}}, "not JSON"):
        with pytest.raises(InvalidInput, match=cause):
            checked(Metadata, value)
