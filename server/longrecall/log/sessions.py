"""Sessions, and when they expire."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, bindparam, cast, func, select, text

from longrecall.fields import moment_at
from longrecall.log import facts
from longrecall.log.database import Log
from longrecall.log.dialects import Number, fetch
from longrecall.log.schema import facts as fact_table
from longrecall.log.schema import messages, sessions, users
from longrecall.results import Session

_MICROSECOND = timedelta(microseconds=1)


class SessionState(NamedTuple):
    current: int
    """How many of its messages are neither superseded nor interrupted."""
    edition: int
    """Changes whenever its history changes other than at the end, and is never used again."""
    used: int
    expires: int | None


_THIS = and_(sessions.c.owner == bindparam("number"), sessions.c.id == bindparam("session"))
_STATE = select(*(sessions.c[name] for name in SessionState._fields)).where(_THIS)

_default_ttl = select(cast(fact_table.c.value, Number)).where(fact_table.c.name == "session_ttl")
_TTL = func.nullif(func.coalesce(sessions.c.ttl, _default_ttl.scalar_subquery()), 0)
_NOW = bindparam("now", type_=Number)
_TOUCH = sessions.update().where(_THIS).values(used=_NOW, expires=_NOW + _TTL)
_GROW = text("""
    INSERT INTO sessions (owner, id, messages, "current", edition, used)
    VALUES (:number, :session, :messages, :current, :edition, 0)
    ON CONFLICT (owner, id) DO UPDATE SET
        messages = sessions.messages + :messages, "current" = sessions."current" + :current
""")


def _end(which: Any) -> ColumnElement[int]:
    within = and_(messages.c.owner == sessions.c.owner, messages.c.session == sessions.c.id)
    return select(which(messages.c.timestamp)).where(within).scalar_subquery()


_FIRST, _LAST = _end(func.min).label("first"), _end(func.max).label("last")
_LISTED = select(sessions.c.id, sessions.c.messages, _FIRST, _LAST, _TTL, sessions.c.expires)


def state(db: Connection, owner: int, session: str) -> SessionState | None:
    rows = fetch(db, _STATE, {"number": owner, "session": session})
    return next(map(SessionState._make, rows), None)


def grow(
    db: Connection, owner: int, session: str, *, messages: int, current: int, edition: int = 0
) -> None:
    """Adds to a session's counts. If it is new, it is made with this edition."""
    counts = {"messages": messages, "current": current, "edition": edition}
    db.execute(_GROW, {"number": owner, "session": session} | counts)


def revise(db: Connection, owner: int, session: str, edition: int) -> None:
    change = sessions.update().where(_THIS).values(edition=edition)
    db.execute(change, {"number": owner, "session": session})


def touch(db: Connection, owner: int, session: str, now: int) -> None:
    db.execute(_TOUCH, {"number": owner, "session": session, "now": now})


def keep_alive(log: Log, user: str, owner: int, session: str, now: int) -> None:
    """Slides the session's expiry. Reads in quick succession share one write."""
    with log.read() as db:
        found = state(db, owner, session)
    if (
        found
        and found.expires
        and now - found.used > min((found.expires - found.used) // 50, 10**6)
    ):
        with log.write(user) as db:
            touch(db, owner, session, now)


def set_ttl(db: Connection, owner: int, session: str, ttl: timedelta | None, now: int) -> None:
    change = sessions.update().where(_THIS).values(ttl=ttl // _MICROSECOND if ttl else 0)
    db.execute(change, {"number": owner, "session": session})
    touch(db, owner, session, now)


def default_ttl(db: Connection) -> timedelta | None:
    value = facts.get(db, "session_ttl")
    return int(value) * _MICROSECOND if value else None


def set_default_ttl(db: Connection, ttl: timedelta | None) -> None:
    if default_ttl(db) != ttl:
        facts.put(db, "session_ttl", ttl // _MICROSECOND if ttl else None)
        following = sessions.update().where(sessions.c.ttl.is_(None))
        db.execute(following.values(expires=sessions.c.used + _TTL))


def users_with_expired(db: Connection, now: int) -> list[str]:
    due = select(sessions.c.owner).where(sessions.c.expires <= now)
    return list(db.scalars(select(users.c.id).where(users.c.owner.in_(due))))


def expired(db: Connection, owner: int, now: int) -> list[str]:
    due = select(sessions.c.id).where(sessions.c.owner == owner, sessions.c.expires <= now)
    return list(db.scalars(due))


def described(db: Connection, owner: int, session: str) -> Session | None:
    row = db.execute(_LISTED.where(_THIS), {"number": owner, "session": session}).first()
    return _session(row) if row else None


def listed(db: Connection, owner: int, after: str, limit: int) -> list[Session]:
    query = _LISTED.where(sessions.c.owner == owner, sessions.c.id > after).order_by(sessions.c.id)
    return [_session(row) for row in db.execute(query.limit(limit))]


def oldest_first(db: Connection, owner: int) -> list[str]:
    query = select(sessions.c.id).where(sessions.c.owner == owner)
    return list(db.scalars(query.order_by(_FIRST, sessions.c.id)))


def previous(db: Connection, owner: int, session: str | None, now: int) -> str | None:
    """The other session in which something was last said."""
    others = and_(sessions.c.owner == owner, sessions.c.id != (session or ""), now >= _FIRST)
    query = select(sessions.c.id).where(others).order_by(_LAST.desc(), sessions.c.used.desc())
    found: str | None = db.scalar(query.limit(1))
    return found


def _session(row: Sequence[Any]) -> Session:
    id, count, first, last, ttl, expires = row
    first, last, expires = (None if t is None else moment_at(t) for t in (first, last, expires))
    return Session(
        id=id,
        messages=count,
        first=first,
        last=last,
        ttl=ttl and ttl * _MICROSECOND,
        expires=expires,
    )
