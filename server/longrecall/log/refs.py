"""Sessions without their text, for telling which messages of a chat request are stored already."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select, text, tuple_

from longrecall import limits
from longrecall.log import sessions, slots
from longrecall.log.dialects import Number, among
from longrecall.log.messages import CURRENT, ROWS, entry_of, read_rows, rows_by_sequence
from longrecall.log.schema import INSTRUCTING, messages
from longrecall.log.users import UserRow
from longrecall.messages import Message, Role, SortKey

_MAX_SESSIONS = 8
_MAX_INTERRUPTED = 100


class MessageRef(NamedTuple):
    id: str
    role: Role
    content_hash: int
    """The message's `content_hash`, hashed again with its user's secret."""
    sort_key: SortKey


_c = messages.c
_OF_USER = _c.user_number == bindparam("number")
_NEWEST = (
    ROWS.where(_OF_USER, _c.session_hash == bindparam("session"))
    .order_by(_c.sort_time.desc(), _c.sequence.desc())
    .limit(bindparam("limit"))
)
_UP_TO_THE_ID = func.substr(slots.data_of(_c.slot), 1, 16 + 4 * limits.ID_CHARACTERS)
_ENDING = _NEWEST.with_only_columns(
    _UP_TO_THE_ID, _c.role, _c.content_hash, _c.sort_time, _c.sequence
).where(CURRENT, text(f"NOT {INSTRUCTING}"))
_INTERRUPTED = _NEWEST.where(_c.interrupted)
# Were it grouped by the bare column, SQLite would read all of the user's messages in its order.
_SESSION = (_c.session_hash + text("0")).label("session")
_SESSIONS = (
    select(_SESSION)
    .where(_OF_USER, among(_c.content_hash, "hashes"), CURRENT)
    .group_by(_SESSION)
    .order_by(func.count(_c.content_hash.distinct()).desc(), func.max(_c.sequence).desc())
    .limit(_MAX_SESSIONS)
)
_HELD = (
    select(_SESSION, _c.content_hash).where(_OF_USER, among(_c.content_hash, "hashes")).distinct()
)
_OF_SESSION = _OF_USER & (_c.session_hash == bindparam("session"))
_COUNT = select(func.count()).where(
    _OF_SESSION,
    CURRENT,
    text(f"NOT {INSTRUCTING}"),
    tuple_(_c.sort_time, _c.sequence)
    < tuple_(bindparam("time", type_=Number), bindparam("sequence", type_=Number)),
)


def ending(db: Connection, user: UserRow, session: str, limit: int = 2**62) -> list[MessageRef]:
    """Returns the last current messages, oldest first, without system and developer messages."""
    values = {"number": user.number, "session": user.hash(session), "limit": limit}
    return [
        MessageRef(slots.unpack_text(data), role, content_hash, SortKey(*sort_key))
        for data, role, content_hash, *sort_key in reversed(db.execute(_ENDING, values).all())
    ]


def messages_of(db: Connection, refs: Collection[MessageRef]) -> dict[str | None, Message]:
    """Returns them by id."""
    rows = rows_by_sequence(db, [ref.sort_key.sequence for ref in refs]) if refs else ()
    return {entry.message.id: entry.message for entry in map(entry_of, rows)}


def interrupted_texts(db: Connection, user: UserRow, session: str) -> list[str]:
    values = {"number": user.number, "session": user.hash(session), "limit": _MAX_INTERRUPTED}
    return [entry_of(row).message.text for row in read_rows(db, _INTERRUPTED, values)]


def sessions_with(db: Connection, user: UserRow, content_hashes: Collection[int]) -> list[str]:
    """Returns the few sessions that hold most of these contents."""
    found = db.scalars(_SESSIONS, {"number": user.number, "hashes": list(content_hashes)}).all()
    return [id for session_hash in found if (id := sessions.id_of(db, user, session_hash))]


def contents_by_session(
    db: Connection, user: UserRow, content_hashes: Collection[int]
) -> dict[int, set[int]]:
    """Returns those that each session holds, superseded or not, by the session's hash."""
    found: dict[int, set[int]] = {}
    values = {"number": user.number, "hashes": list(content_hashes)}
    for session, content in db.execute(_HELD, values):
        found.setdefault(session, set()).add(content)
    return found


def count_before(db: Connection, user: UserRow, session: str, end: SortKey) -> int:
    """Counts the current messages before a sort key, without system and developer messages."""
    values = {"number": user.number, "session": user.hash(session)}
    return db.scalar(_COUNT, values | {"time": end.time, "sequence": end.sequence}) or 0
