"""Reads messages, and turns them into rows and back."""

import itertools
import json
from collections.abc import Iterator, Sequence
from datetime import timedelta, timezone
from operator import gt, lt
from typing import Any

from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    Connection,
    Row,
    and_,
    asc,
    bindparam,
    desc,
    not_,
    select,
    text,
    tuple_,
    union_all,
)

from longrecall.fields import microseconds, moment_at, to_json
from longrecall.log.dialects import Number, among
from longrecall.log.schema import INSTRUCTING, messages
from longrecall.messages import INSTRUCTING_ROLES, Entry, Message, Place, StoredMessage

START, END = Place(-(2**62), 0), Place(2**62, 0)

_MARKS = ("superseded", "interrupted")
_IN_COLUMNS = {"id", "session", "timestamp", *_MARKS}
_PAGE_BYTES = 16 * 1024 * 1024

PLACE = tuple_(messages.c.timestamp, messages.c.arrival)
CURRENT = and_(not_(messages.c.superseded), not_(messages.c.interrupted))

_OWNED = select(messages).where(messages.c.owner == bindparam("owner"))
_END = tuple_(bindparam("end_timestamp", type_=Number), bindparam("end_arrival", type_=Number))


def _paged(beyond: Any, direction: Any, *conditions: Any) -> CompoundSelect[Any]:
    """A session's next messages from a place.

    In two parts, as SQLite would otherwise step through all that share the place's timestamp.
    """
    session = _OWNED.where(messages.c.session == bindparam("session"), *conditions)
    timestamp, arrival = (bindparam(name, type_=Number) for name in Place._fields)
    tied = session.where(messages.c.timestamp == timestamp, beyond(messages.c.arrival, arrival))
    parts = union_all(tied, session.where(beyond(messages.c.timestamp, timestamp)))
    return parts.order_by(*map(direction, Place._fields)).limit(bindparam("limit"))


_FORWARD = _paged(gt, asc)
_FORWARD_CURRENT = _paged(gt, asc, CURRENT)
_BETWEEN = _paged(gt, asc, CURRENT, PLACE < _END, among(messages.c.role, "roles"))
_BACKWARD = _paged(lt, desc, CURRENT)
_BACKWARD_INSTRUCTING = _paged(lt, desc, CURRENT, text(INSTRUCTING))
_BY_IDS = _OWNED.where(among(messages.c.id, "ids"))


def in_session(owner: int, session: str) -> ColumnElement[bool]:
    return and_(messages.c.owner == owner, messages.c.session == session)


def body_of(message: Message) -> bytes:
    return to_json(message.model_dump(exclude_unset=True, exclude=_IN_COLUMNS))


def time_of(message: Message, stamp: int) -> dict[str, int | None]:
    """The columns for the message's own timestamp or, without one, for the server's stamp."""
    if message.timestamp is None:
        return {"timestamp": stamp, "utc_offset": None}
    offset = message.timestamp.utcoffset() or timedelta()
    return {"timestamp": microseconds(message.timestamp), "utc_offset": int(offset.total_seconds())}


def entry_of(row: Row[Any]) -> Entry:
    moment = moment_at(row.timestamp).astimezone(timezone(timedelta(seconds=row.utc_offset or 0)))
    fields = json.loads(row.body) | {"id": row.id, "session": row.session, "timestamp": moment}
    marks = {mark: True for mark in _MARKS if getattr(row, mark)}
    return Entry(Place(row.timestamp, row.arrival), StoredMessage.model_validate(fields | marks))


def rows_by_id(db: Connection, owner: int, ids: Sequence[str]) -> dict[str, Row[Any]]:
    return {row.id: row for row in db.execute(_BY_IDS, {"owner": owner, "ids": list(ids)})}


def by_arrival(db: Connection, after: int, limit: int) -> list[tuple[int, Entry]]:
    """Every user's messages, each with its owner."""
    query = select(messages).where(messages.c.arrival > after).order_by(messages.c.arrival)
    return [(row.owner, entry_of(row)) for row in db.execute(query.limit(limit))]


def after(
    db: Connection, owner: int, session: str, place: Place, limit: int, *, marked: bool = False
) -> list[Entry]:
    """The next messages, fewer than `limit` if they are very large; none only at the end.

    `marked` includes those that are superseded or interrupted.
    """
    return _page(db, _FORWARD if marked else _FORWARD_CURRENT, owner, session, place, limit)


def newest_first(
    db: Connection, owner: int, session: str, before: Place = END, *, expected: int = 8
) -> Iterator[Entry]:
    """The current messages, read in growing pages as they are asked for."""
    while page := _page(db, _BACKWARD, owner, session, before, expected):
        yield from page
        before, expected = page[-1].place, min(expected * 2, 512)


def between(
    db: Connection, owner: int, session: str, start: Place, end: Place, roles: Sequence[str]
) -> Iterator[Entry]:
    """The current messages of these roles strictly between two places, oldest first."""
    size = 64
    bounds = {"end_timestamp": end.timestamp, "end_arrival": end.arrival, "roles": list(roles)}
    while page := _page(db, _BETWEEN, owner, session, start, size, **bounds):
        yield from page
        start, size = page[-1].place, min(size * 2, 512)


def instructions(db: Connection, owner: int, session: str, before: Place = END) -> list[Entry]:
    """The newest unbroken run of current system and developer messages."""
    if not (run := _page(db, _BACKWARD_INSTRUCTING, owner, session, before, 1)):
        return []
    earlier = newest_first(db, owner, session, run[0].place, expected=1)
    run += itertools.takewhile(lambda entry: entry.message.role in INSTRUCTING_ROLES, earlier)
    return run[::-1]


def _page(
    db: Connection,
    query: CompoundSelect[Any],
    owner: int,
    session: str,
    bound: Place,
    limit: int,
    **more: Any,
) -> list[Entry]:
    entries, size = [], 0
    values = {"owner": owner, "session": session, "limit": limit} | bound._asdict() | more
    with db.execute(query, values) as rows:
        for row in rows:
            entries.append(entry_of(row))
            if (size := size + len(row.body)) > _PAGE_BYTES:
                break
    return entries
