"""Sessions, and when they expire."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    and_,
    asc,
    bindparam,
    case,
    cast,
    desc,
    func,
    select,
)

from longrecall import fields
from longrecall.fields import moment_at
from longrecall.log import meta, schema, slots
from longrecall.log.dialects import Number, among, change, fetch
from longrecall.log.schema import messages, sessions, title_words
from longrecall.log.users import UserRow
from longrecall.results import Session

_MICROSECOND = timedelta(microseconds=1)


class SessionState(NamedTuple):
    current: int
    """How many of its messages are neither superseded nor interrupted."""
    history_version: int
    """Changes whenever its history changes other than at the end, and is never used again."""
    used: int
    expires: int | None


class Heading(NamedTuple):
    """What a list of sessions is filtered and sorted by."""

    id: str
    title: str
    last: int
    """When it was last spoken in."""


_c = sessions.c
_OF_USER = _c.user_number == bindparam("number")
_THIS = and_(_OF_USER, _c.session_hash == bindparam("session"))
_STATE = select(*(_c[name] for name in SessionState._fields)).where(_THIS)
_ID = slots.data_of(_c.slot)

_default_ttl = select(cast(schema.meta.c.value, Number)).where(schema.meta.c.name == "session_ttl")
_TTL = func.nullif(func.coalesce(_c.ttl, _default_ttl.scalar_subquery()), 0)
_NOW = bindparam("now", type_=Number)
_TOUCH = sessions.update().where(_THIS).values(used=_NOW, expires=_NOW + _TTL)
_GROW = (
    sessions.update()
    .where(_THIS)
    .values({name: _c[name] + bindparam(f"more_{name}") for name in ("messages", "current")})
)


def _timestamp_at_end(direction: Any) -> ColumnElement[int]:
    within = messages.c.user_number == _c.user_number, messages.c.session_hash == _c.session_hash
    order = direction(messages.c.sort_time), direction(messages.c.sequence)
    return select(messages.c.timestamp).where(*within).order_by(*order).limit(1).scalar_subquery()


_FIRST, _LAST = _timestamp_at_end(asc), _timestamp_at_end(desc)
_DESCRIBED = select(_ID, _c.messages, _FIRST, _LAST, _TTL, _c.expires)


def state(db: Connection, user: UserRow, session: str) -> SessionState | None:
    return next(map(SessionState._make, fetch(db, _STATE, _this(user, session))), None)


def id_of(db: Connection, user: UserRow, session_hash: int) -> str | None:
    data = db.scalar(select(_ID).where(_THIS), {"number": user.number, "session": session_hash})
    return slots.unpack_text(data) if data else None


def create(db: Connection, user: UserRow, session: str, **columns: int | None) -> None:
    (slot,) = slots.add(db, [slots.pack(session, "")])
    row = {"user_number": user.number, "session_hash": user.hash(session), "slot": slot}
    empty = {"messages": 0, "current": 0, "history_version": user.revision + 1, "used": 0}
    db.execute(sessions.insert(), row | empty | columns)


def grow(db: Connection, user: UserRow, session_hash: int, *, messages: int, current: int) -> None:
    """Adds to a session's counts."""
    counts = {"more_messages": messages, "more_current": current}
    change(db, _GROW, [{"number": user.number, "session": session_hash} | counts])


def start_history_version(db: Connection, user: UserRow, session_hash: int) -> None:
    update = sessions.update().where(_THIS).values(history_version=user.revision + 1)
    db.execute(update, {"number": user.number, "session": session_hash})


def remove(db: Connection, user: UserRow, hashes: Sequence[int], *, if_empty: bool = False) -> int:
    """Deletes the sessions' own rows. With `if_empty`, one with messages or a ttl stays."""
    doomed = sessions.delete().where(_OF_USER, among(_c.session_hash, "hashes"))
    if if_empty:
        doomed = doomed.where(_c.messages == 0, _c.ttl.is_(None))
    values = {"number": user.number, "hashes": list(hashes)}
    removed = dict(db.execute(doomed.returning(_c.session_hash, _c.slot), values).all())
    slots.erase(db, removed.values())
    remove_title_words(db, user, removed)
    return len(removed)


def remove_title_words(db: Connection, user: UserRow, hashes: Iterable[int]) -> None:
    if listed := list(hashes):
        which = title_words.c.user_number == user.number, among(title_words.c.session_hash, "keys")
        db.execute(title_words.delete().where(*which), {"keys": listed})


def touch(db: Connection, user: UserRow, session: str, now: int) -> None:
    change(db, _TOUCH, [_this(user, session) | {"now": now}])


def needs_touch(db: Connection, user: UserRow, session: str, now: int) -> bool:
    """Whether a read should slide the expiry. Reads in quick succession share one write."""
    found = state(db, user, session)
    if not (found and found.expires):
        return False
    return abs(now - found.used) > min((found.expires - found.used) // 50, 10**6)


def set_ttl(db: Connection, user: UserRow, session: str, ttl: timedelta | None, now: int) -> None:
    update = sessions.update().where(_THIS).values(ttl=ttl // _MICROSECOND if ttl else 0)
    db.execute(update, _this(user, session))
    touch(db, user, session, now)


def default_ttl(db: Connection) -> timedelta | None:
    value = meta.get(db, "session_ttl")
    return int(value) * _MICROSECOND if value else None


def set_default_ttl(db: Connection, ttl: timedelta | None) -> None:
    if default_ttl(db) != ttl:
        meta.put(db, "session_ttl", ttl // _MICROSECOND if ttl else None)
        db.execute(sessions.update().where(_c.ttl.is_(None)).values(expires=_c.used + _TTL))


def users_with_expired(db: Connection, now: int) -> list[int]:
    return list(db.scalars(select(_c.user_number).where(_c.expires <= now).distinct()))


def expired(db: Connection, user: UserRow, now: int, limit: int) -> list[int]:
    due = select(_c.session_hash).where(_OF_USER, _c.expires <= now).limit(limit)
    return list(db.scalars(due, {"number": user.number}))


def described(db: Connection, user: UserRow, ids: Sequence[str]) -> list[Session]:
    """Returns those that exist, in the same order."""
    query = _DESCRIBED.where(_OF_USER, among(_c.session_hash, "hashes"))
    rows = db.execute(query, {"number": user.number, "hashes": list(map(user.hash, ids))})
    found = {session.id: session for session in map(_session, rows)}
    return [found[id] for id in ids if id in found]


def headings(db: Connection, user: UserRow) -> list[Heading]:
    """No index may hold ids or titles, so a list of sessions reads all the user's."""
    rows = db.execute(select(_ID, _last_spoken()).where(_OF_USER), {"number": user.number})
    return [Heading(*id_and_title(data), last or 0) for data, last in rows]


def id_and_title(data: bytes) -> tuple[str, str]:
    id, title = slots.unpack(data)
    return id.decode(), title.decode()


def oldest_first(db: Connection, user: UserRow) -> list[str]:
    rows = db.execute(select(_FIRST, _ID).where(_OF_USER), {"number": user.number})
    return [id for _, id in sorted((first or 0, slots.unpack_text(data)) for first, data in rows)]


def previous(db: Connection, user: UserRow, session: str | None, now: int) -> str | None:
    """Returns the other session that was last spoken in, of those that had begun by `now`."""
    query = select(_ID).where(_OF_USER, _c.session_hash != bindparam("session"), now >= _FIRST)
    query = query.order_by(_last_spoken().desc(), _c.used.desc()).limit(1)
    data = db.scalar(query, _this(user, session or ""))
    return slots.unpack_text(data) if data else None


def _last_spoken() -> ColumnElement[int]:
    # A message that is dated ahead must not keep its session the latest for good.
    return case((fields.now() < _LAST, _c.used), else_=_LAST)


def _this(user: UserRow, session: str) -> dict[str, int]:
    return {"number": user.number, "session": user.hash(session)}


def _session(row: Sequence[Any]) -> Session:
    data, count, first, last, ttl, expires = row
    first, last, expires = (None if t is None else moment_at(t) for t in (first, last, expires))
    id, title = id_and_title(data)
    return Session(
        id=id,
        title=title or None,
        messages=count,
        first=first,
        last=last,
        ttl=ttl and ttl * _MICROSECOND,
        expires=expires,
    )
