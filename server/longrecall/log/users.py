"""Users, and the counts that the log keeps for each."""

import hashlib
import heapq
import secrets
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, bindparam, exists, func, select

from longrecall.log import slots
from longrecall.log.dialects import change, fetch
from longrecall.log.schema import (
    Queue,
    backlog,
    facts,
    first_key,
    of_user,
    removals,
    sessions,
    users,
)
from longrecall.results import User
from longrecall.text import features


@dataclass(frozen=True)
class UserRow:
    """A user as the log knows them. `UserRow(id)` stands for a user who has nothing stored."""

    id: str
    secret: bytes = field(default=b"", repr=False)
    number: int = 0
    revision: int = 0
    fact_revision: int = 0
    pending: int = 0
    passages: int = 0
    embedded: int = 0
    expires: int | None = None
    """When the first of their sessions expires."""
    removing: bool = False
    """Whether a large deletion or edit is committed but not yet carried out."""
    cutting: bool = False
    """Whether a large write is committed but not yet cut into passages."""

    def hash(self, value: str | int) -> int:
        """Returns a 63-bit hash that nobody can compute once the user's secret is erased."""
        keyed = hashlib.blake2b(str(value).encode(), digest_size=8, key=self.secret)
        return int.from_bytes(keyed.digest()) >> 1

    @property
    def epoch(self) -> str:
        """A value that differs from that of any erased user who had the same id."""
        return f"{self.hash('/epoch'):x}"


_c = users.c
_first_expiry = select(func.min(sessions.c.expires)).where(
    sessions.c.user_number == _c.number, sessions.c.expires.is_not(None)
)
_IN_THE_ROW = "number", "revision", "fact_revision", "pending", "passages", "embedded"
_DATA = slots.data_of(_c.slot)
_ROW = select(
    _DATA,
    *(_c[name] for name in _IN_THE_ROW),
    _first_expiry.scalar_subquery(),
    exists().where(of_user(removals.c.sequence, _c.number)),
    exists().where(backlog.c.queue == Queue.UNCUT.value, of_user(backlog.c.sequence, _c.number)),
)
_BY_BUCKET = _ROW.where(_c.bucket == bindparam("bucket"))
_BY_NUMBER = _ROW.where(_c.number == bindparam("number"))

_COUNTS = ("revision", "fact_revision", "last_key", "messages", "pending", "passages", "embedded")
_GROW = (
    users.update()
    .where(_c.number == bindparam("user_number"))
    .values({name: _c[name] + bindparam(f"more_{name}") for name in _COUNTS})
)
_TAKE_KEYS = (
    users.update()
    .where(_c.number == bindparam("user_number"))
    .values(last_key=_c.last_key + bindparam("count"))
    .returning(_c.last_key)
)
_HAS_SESSIONS = exists().where(sessions.c.user_number == _c.number)
_HAS_FACTS = exists().where(facts.c.user_number == _c.number)


def bucket_of(id: str) -> int:
    return zlib.crc32(id.encode()) & 0xFFFF


def find(db: Connection, id: str) -> UserRow | None:
    rows = map(_user_row, fetch(db, _BY_BUCKET, {"bucket": bucket_of(id)}))
    return next((row for row in rows if row.id == id), None)


def numbered(db: Connection, number: int) -> UserRow | None:
    return next(map(_user_row, fetch(db, _BY_NUMBER, {"number": number})), None)


def find_or_create(db: Connection, id: str) -> UserRow:
    return find(db, id) or create(db, id)


def create(db: Connection, id: str, **columns: int) -> UserRow:
    secret = secrets.token_bytes(16)
    (slot,) = slots.add(db, [slots.pack(id, secret)])
    row = dict.fromkeys(_COUNTS, 0) | {"bucket": bucket_of(id), "slot": slot}
    row |= {"text_version": features.VERSION, "recomputed_to": 0} | columns
    number = db.execute(users.insert().values(row).returning(_c.number)).scalar_one()
    if "last_key" not in columns:
        grow(db, number, last_key=first_key(number))
    return UserRow(id, secret, number)


def grow(db: Connection, number: int, **more: int) -> None:
    """Adds to a user's counts."""
    counts = {f"more_{name}": more.get(name, 0) for name in _COUNTS}
    change(db, _GROW, [{"user_number": number} | counts])


def take_keys(db: Connection, number: int, count: int) -> range:
    """Reserves keys for this many new messages or passages."""
    [(last,)] = fetch(db, _TAKE_KEYS, {"user_number": number, "count": count})
    return range(last - count + 1, last + 1)


def first_outdated(db: Connection, version: int) -> tuple[UserRow, int] | None:
    """Returns a user with passages of an older version, and the last id that is recomputed."""
    query = select(_c.number, _c.recomputed_to).where(_c.text_version < version).limit(1)
    row = db.execute(query).first()
    return (user, row.recomputed_to) if row and (user := numbered(db, row.number)) else None


def set_recomputed(db: Connection, user: UserRow, last: int | None, version: int) -> None:
    """Records the last passage that was recomputed. With None, all of them have this version."""
    done = {"recomputed_to": last} if last else {"recomputed_to": 0, "text_version": version}
    db.execute(users.update().where(_c.number == user.number).values(done))


def listed(db: Connection, after: str, limit: int, query: str) -> list[User]:
    """Returns a page of those whose id, in lower case, holds `query`.

    No index may hold the ids, so this reads them all.
    """
    rows = db.execute(select(_DATA, _c.messages, _c.pending).where(_HAS_SESSIONS | _HAS_FACTS))
    named = ((slots.unpack_text(data), *counts) for data, *counts in rows)
    wanted = (each for each in named if each[0] > after and query in each[0].casefold())
    page = heapq.nsmallest(limit, wanted)
    return [User(id=id, messages=messages, pending=pending) for id, messages, pending in page]


def count_messages(db: Connection, user: UserRow) -> int:
    return db.scalar(select(_c.messages).where(_c.number == user.number)) or 0


def totals(db: Connection) -> tuple[int, int, int]:
    """Counts the users, the messages and the pending messages."""
    query = select(func.count(), func.sum(_c.messages), func.sum(_c.pending))
    count, messages, pending = db.execute(query.where((_c.messages > 0) | _HAS_FACTS)).one()
    return count, int(messages or 0), int(pending or 0)


def _user_row(row: Sequence[Any]) -> UserRow:
    id, secret = slots.unpack(row[0])
    return UserRow(id.decode(), secret, *row[1:])
