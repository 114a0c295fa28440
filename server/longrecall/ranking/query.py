"""What a query asks for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from longrecall.messages import Message
from longrecall.words import words_of


@dataclass(frozen=True)
class Query:
    text: str
    words: list[int]
    period: tuple[int, int] | None = None
    resumes: bool = False


def read_query(
    text: str,
    *,
    now: datetime,
    zone: ZoneInfo,
    recent: Sequence[Message],
    speakers: Collection[str],
) -> Query:
    return Query(text[:1000], list(dict.fromkeys(words_of(text[:1000]))))
