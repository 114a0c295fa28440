"""Reads messages, and turns them into rows and back."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from datetime import timedelta, timezone
from operator import gt, lt
from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    Connection,
    Executable,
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

from longrecall.fields import moment_at, to_json
from longrecall.log import slots
from longrecall.log.dialects import Number, among, cursor, insert_into
from longrecall.log.schema import INSTRUCTING, first_key, messages
from longrecall.log.users import UserRow
from longrecall.messages import (
    INSTRUCTING_ROLES,
    OWN_FIELDS,
    Entry,
    Message,
    SortKey,
    StoredMessage,
    id_within,
)

START, END = SortKey(-(2**62), 0), SortKey(2**62, 0)

_MARKS = ("superseded", "interrupted", "findable")
_OUTSIDE_THE_BODY = OWN_FIELDS - {"metadata", "longrecall_format"}
_SAID = ("role", "content", "tool_calls", "tool_call_id")
_PAGE_BYTES = 16 * 1024 * 1024


class MessageRow(NamedTuple):
    """What `entry_of` needs."""

    sort_time: int
    sequence: int
    timestamp: int
    utc_offset: int | None
    superseded: bool
    interrupted: bool
    findable: bool
    data: bytes


_c = messages.c
SORT_KEY = tuple_(_c.sort_time, _c.sequence)
CURRENT = and_(not_(_c.superseded), not_(_c.interrupted))
ROWS = select(*(_c[name] for name in MessageRow._fields[:-1]), slots.data_of(_c.slot))

_OF_USER = _c.user_number == bindparam("number")
_END = tuple_(bindparam("end_time", type_=Number), bindparam("end_sequence", type_=Number))


def _paged(beyond: Any, direction: Any, *conditions: Any) -> CompoundSelect[Any]:
    """Builds the query for a session's next messages from a sort key.

    It has two parts, as SQLite would otherwise step through all that share the key's time.
    """
    session = ROWS.where(_OF_USER, _c.session_hash == bindparam("session"), *conditions)
    time, sequence = (bindparam(name, type_=Number) for name in SortKey._fields)
    tied = session.where(_c.sort_time == time, beyond(_c.sequence, sequence))
    parts = union_all(tied, session.where(beyond(_c.sort_time, time)))
    return parts.order_by(direction("sort_time"), direction("sequence")).limit(bindparam("limit"))


_FORWARD = _paged(gt, asc)
_BETWEEN = _paged(gt, asc, CURRENT, SORT_KEY < _END, among(_c.role, "roles"))
_PRECEDING = _paged(lt, desc)
_BACKWARD = _paged(lt, desc, CURRENT)
_BACKWARD_INSTRUCTING = _paged(lt, desc, CURRENT, text(INSTRUCTING))
_SAID_BEFORE = _paged(
    lt, desc, CURRENT, _c.role == "user", _c.sort_time >= bindparam("since", type_=Number)
)
_BY_IDS = select(messages).where(_OF_USER, among(_c.id_hash, "hashes"))
_BY_SEQUENCES = ROWS.where(among(_c.sequence, "sequences")).order_by(_c.sequence)
_CURRENT_OF_ROLE = _BY_SEQUENCES.where(_c.role == bindparam("role"), CURRENT)
_FOLLOWING = (
    ROWS.where(_c.sequence >= bindparam("first"), _c.sequence < bindparam("end"))
    .order_by(_c.sequence)
    .limit(bindparam("limit"))
)
_CORRECTED = _BY_SEQUENCES.where(_c.corrected)


class Body(NamedTuple):
    """A message's JSON, without its id, session, timestamp, `superseded` and `interrupted`."""

    json: bytes
    digest: str
    """A hash of what was said, without the metadata and a provider's own fields."""

    @classmethod
    def of(cls, fields: dict[str, Any]) -> "Body":
        said = to_json([fields.get(name) for name in _SAID])
        return cls(to_json(fields), hashlib.sha256(said).hexdigest())


def body_of(message: Message) -> Body:
    return Body.of(message.model_dump(exclude_unset=True, exclude=_OUTSIDE_THE_BODY))


def without_nulls(body: bytes) -> dict[str, Any]:
    """Returns the fields by which bodies are compared. A null is as good as no field."""
    return {field: value for field, value in from_json(body).items() if value is not None}


def hashes_of(user: UserRow, session: str, id: str, body: Body, content: int) -> dict[str, int]:
    """Returns the columns by which a message is found. `content` is its `content_hash`."""
    return {
        "user_number": user.number,
        "id_hash": user.hash(id),
        "session_hash": user.hash(session),
        "content_hash": user.hash(content),
        "tombstone": tombstone_of(user, session, id, body),
    }


def tombstone_of(user: UserRow, session: str, id: str, body: Body) -> int:
    # An import gives an id a suffix only while another session has it, which a deletion changes.
    plain_id = id.removesuffix(id_within(session, ""))
    return user.hash(f"{id_within(session, plain_id)}/{body.digest}")


def insert(db: Connection, rows: Sequence[dict[str, Any]], data: Sequence[bytes]) -> None:
    """`data` holds each message's id, session and body, packed for its slot."""
    with_slots = zip(rows, slots.add(db, data), strict=True)
    insert_into(db, messages, [row | {"slot": slot} for row, slot in with_slots])


def in_session(user: UserRow, session_hash: int) -> ColumnElement[bool]:
    return and_(_c.user_number == user.number, _c.session_hash == session_hash)


def entry_of(row: MessageRow) -> Entry:
    id, session, body = slots.unpack(row.data)
    fields, moment = from_json(body), moment_at(row.timestamp)
    if offset := row.utc_offset:
        moment = moment.astimezone(timezone(timedelta(seconds=offset)))
    fields.update(id=id.decode(), session=session.decode(), timestamp=moment)
    if row.superseded or row.interrupted:
        fields |= {mark: True for mark in _MARKS if getattr(row, mark)}
    message = StoredMessage.model_validate(fields)
    return Entry(SortKey(row.sort_time, row.sequence), message)


def rows_by_id(db: Connection, user: UserRow, ids: Sequence[str]) -> dict[str, Row[Any]]:
    """Returns the rows of those that exist, without their `data`."""
    by_hash = {user.hash(id): id for id in ids}
    rows = db.execute(_BY_IDS, {"number": user.number, "hashes": list(by_hash)})
    return {by_hash[row.id_hash]: row for row in rows}


def with_id(db: Connection, user: UserRow, id: str) -> Entry | None:
    sequences = [row.sequence for row in rows_by_id(db, user, [id]).values()]
    entries = list(map(entry_of, rows_by_sequence(db, sequences)))
    return entries[0] if entries else None


def following(db: Connection, user: UserRow, sequence: int, limit: int) -> list[Entry]:
    """Returns the user's next messages of any session, in the order in which they were stored."""
    first, end = max(sequence + 1, first_key(user.number)), first_key(user.number + 1)
    return list(
        map(entry_of, _bounded(db, _FOLLOWING, {"first": first, "end": end, "limit": limit}))
    )


def rows_by_sequence(
    db: Connection, sequences: Sequence[int], role: str | None = None
) -> Iterator[MessageRow]:
    query = _CURRENT_OF_ROLE if role else _BY_SEQUENCES
    return read_rows(db, query, {"sequences": list(sequences), "role": role})


def read_rows(db: Connection, query: Executable, values: dict[str, Any]) -> Iterator[MessageRow]:
    """Runs a statement that selects ROWS."""
    with closing(cursor(db, query, values)) as rows:
        yield from map(MessageRow._make, rows)


def corrected_since(db: Connection, entries: Iterable[tuple[SortKey, Message]]) -> set[int]:
    """Returns the sequence numbers of those that were corrected after they were read."""
    read = {sort_key.sequence: message for sort_key, message in entries}
    rows = read_rows(db, _CORRECTED, {"sequences": list(read)}) if read else ()
    return {row.sequence for row in rows if entry_of(row).message != read[row.sequence]}


def after(db: Connection, user: UserRow, session: str, start: SortKey, limit: int) -> list[Entry]:
    """Returns the next messages, current or not, but fewer than `limit` if they are large."""
    return _page(db, _FORWARD, user, session, start, limit)


def before(db: Connection, user: UserRow, session: str, end: SortKey, limit: int) -> list[Entry]:
    """Like `after`, but returns the messages that precede a sort key, oldest first."""
    return _page(db, _PRECEDING, user, session, end, limit)[::-1]


def newest_first(
    db: Connection, user: UserRow, session: str, before: SortKey = END, *, expected: int = 8
) -> Iterator[Entry]:
    """Yields the current messages, and reads them in growing pages as they are asked for."""
    while page := _rows(db, _BACKWARD, user, session, before, expected):
        yield from map(entry_of, page)
        before, expected = SortKey(*page[-1][:2]), min(expected * 2, 128)


def between(
    db: Connection, user: UserRow, session: str, start: SortKey, end: SortKey, roles: Sequence[str]
) -> Iterator[Entry]:
    """Yields the current messages of these roles between two sort keys, oldest first."""
    size = 64
    bounds = {"end_time": end.time, "end_sequence": end.sequence, "roles": list(roles)}
    while page := _page(db, _BETWEEN, user, session, start, size, **bounds):
        yield from page
        start, size = page[-1].sort_key, min(size * 2, 512)


def said_before(db: Connection, user: UserRow, entry: Entry, since: int, limit: int) -> list[Entry]:
    """Returns the current user messages before one in its session, newest first, back to a time."""
    return _page(db, _SAID_BEFORE, user, entry.message.session, entry.sort_key, limit, since=since)


def instructions(db: Connection, user: UserRow, session: str, before: SortKey = END) -> list[Entry]:
    """Returns the newest unbroken run of current system and developer messages."""
    if not (run := _page(db, _BACKWARD_INSTRUCTING, user, session, before, 1)):
        return []
    earlier = newest_first(db, user, session, run[0].sort_key, expected=1)
    run += itertools.takewhile(lambda entry: entry.message.role in INSTRUCTING_ROLES, earlier)
    return run[::-1]


def _page(db: Connection, *query: Any, **more: Any) -> list[Entry]:
    return list(map(entry_of, _rows(db, *query, **more)))


def _rows(
    db: Connection,
    query: CompoundSelect[Any],
    user: UserRow,
    session: str,
    bound: SortKey,
    limit: int,
    **more: Any,
) -> list[MessageRow]:
    values = {"number": user.number, "session": user.hash(session), "limit": limit}
    return _bounded(db, query, values | bound._asdict() | more)


def _bounded(db: Connection, query: Executable, values: dict[str, Any]) -> list[MessageRow]:
    rows, size = [], 0
    for row in read_rows(db, query, values):
        rows.append(row)
        if (size := size + len(row.data)) > _PAGE_BYTES:
            break
    return rows
