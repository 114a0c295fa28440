"""The checked values that requests are made of: ids, moments, durations, text and metadata."""

import json
import re
import time
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
)

from longrecall import limits
from longrecall.errors import InvalidInput

T = TypeVar("T")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LATEST_SECONDS = 32_503_680_000  # The year 3000.
_ID = rf"^[^/\x00-\x1f\x7f-\x9f]{{1,{limits.ID_CHARACTERS}}}$"
_VALID_ID = re.compile(_ID)
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_MAX_SECONDS = 36_500 * _UNITS["d"]
_CANONICAL = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, sort_keys=True, separators=(",", ":")
)


def microseconds(moment: datetime) -> int:
    """Returns the microseconds since 1970, which is how time is stored and compared."""
    return (moment - _EPOCH) // _MICROSECOND


def now() -> int:
    return time.time_ns() // 1000


def moment_at(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _MICROSECOND


def read_moment(value: object) -> datetime:
    """Parses ISO 8601 or Unix seconds. No offset means UTC."""
    if isinstance(value, str) and re.fullmatch(r"\d{9,}(\.\d+)?", value):
        value = float(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        if not abs(value) < _LATEST_SECONDS:
            raise ValueError("is too large for Unix seconds; if it is milliseconds, divide by 1000")
        value = _EPOCH + timedelta(seconds=value)
    elif isinstance(value, str):
        shown = value[:40]
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            raise ValueError(f"{shown!r} is not ISO 8601, like 2026-03-01T17:00:00Z") from None
    if not isinstance(value, datetime):
        raise ValueError("must be ISO 8601 text or Unix seconds")
    if not 1900 <= value.year < 3000:
        raise ValueError("must lie between the years 1900 and 3000")
    return value if value.tzinfo else value.replace(tzinfo=UTC)


def read_duration(value: object) -> timedelta:
    """Parses seconds, or text like "90s", "30m", "24h" and "7d"."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    elif isinstance(value, str) and (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([dhms]?)", value)):
        value = float(found[1]) * _UNITS[found[2] or "s"]
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError('must be a duration like "90s", "30m", "24h" or "7d"')
    if not 1 <= value <= _MAX_SECONDS:
        raise ValueError("must be between one second and 100 years")
    return timedelta(seconds=round(value))


def write_duration(duration: timedelta) -> str:
    seconds = round(duration.total_seconds())
    return next(f"{seconds // size}{unit}" for unit, size in _UNITS.items() if seconds % size == 0)


def to_json(value: object) -> bytes:
    """Returns canonical JSON. Raises ValueError for what could not be stored and given back."""
    _check_nesting(value, limits.NESTING)
    try:
        text = _CANONICAL.encode(value)
    except TypeError as error:
        raise ValueError(f"is not JSON: {error}") from None
    return _whole_characters(text).encode()


def _check_nesting(value: object, levels: int) -> None:
    if isinstance(value, dict | list):
        if not levels:
            raise ValueError(f"is nested more than {limits.NESTING} levels deep")
        for inner in value.values() if isinstance(value, dict) else value:
            if not isinstance(inner, str):
                _check_nesting(inner, levels - 1)


def _whole_characters(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("holds half of a character (a lone surrogate); remove it") from None
    return text


def _check_id(value: str) -> str:
    if not _VALID_ID.fullmatch(_whole_characters(value)):
        raise ValueError(
            f"must be 1 to {limits.ID_CHARACTERS} characters, with no '/' or control character"
        )
    return value


def _check_metadata(value: dict[str, Any]) -> dict[str, Any]:
    if len(value) > limits.METADATA_BYTES or len(to_json(value)) > limits.METADATA_BYTES:
        raise ValueError(f"is larger than {limits.METADATA_BYTES:,} bytes of JSON")
    return value


def _check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name[:40]!r} is not an IANA time zone, like Europe/Berlin") from None
    return name


Id = Annotated[str, AfterValidator(_check_id), WithJsonSchema({"type": "string", "pattern": _ID})]
Text = Annotated[str, Field(max_length=limits.TEXT_CHARACTERS), AfterValidator(_whole_characters)]
FactText = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.FACT_CHARACTERS),
]
Title = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.TITLE_CHARACTERS),
]
Metadata = Annotated[dict[str, Any], Field(fail_fast=True), AfterValidator(_check_metadata)]
Zone = Annotated[str, Field(max_length=limits.ID_CHARACTERS), AfterValidator(_check_zone)]
ExactMoment = Annotated[
    datetime, PlainSerializer(datetime.isoformat, return_type=str, when_used="json")
]
Moment = Annotated[
    ExactMoment, BeforeValidator(read_moment, json_schema_input_type=datetime | float)
]
Duration = Annotated[
    timedelta,
    BeforeValidator(read_duration, json_schema_input_type=str | float),
    PlainSerializer(write_duration, return_type=str, when_used="json"),
]


def checked(kind: type[T], value: object, name: str = "") -> T:
    """Returns `value` as a `kind`, or raises InvalidInput with the name of the bad field."""
    try:
        result: T = _adapter(kind).validate_python(value)  # type: ignore[arg-type]
    except ValidationError as error:
        raise InvalidInput(describe_faults(error.errors(), name)) from None
    return result


def describe_faults(faults: Any, name: str = "") -> str:
    """Turns Pydantic's errors into a sentence, without the input that caused them."""
    described = []
    for fault in faults[:3]:
        place = ".".join(str(step)[:40] for step in (name, *fault["loc"]) if step != "")
        cause = fault["msg"].removeprefix("Value error, ")
        described.append(f"{place}: {cause}" if place else cause)
    return "; ".join(described).encode(errors="replace").decode() + "."


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
