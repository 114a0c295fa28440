"""Users, and the counts that the log keeps for each."""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, exists, func, select

from longrecall.log.dialects import fetch
from longrecall.log.schema import first_key, sessions, users
from longrecall.results import User


class Owner(NamedTuple):
    """A user as the log knows them."""

    number: int
    id: str
    revision: int
    last_key: int
    last_stamp: int
    pending: int
    passages: int
    embedded: int
    expires: int | None
    """When the first of their sessions expires."""

    @classmethod
    def unknown(cls, user: str) -> "Owner":
        """A user with nothing stored. No row has the number 0, so every read finds nothing."""
        return cls(0, user, 0, 0, 0, 0, 0, 0, None)


_first_expiry = select(func.min(sessions.c.expires)).where(
    sessions.c.owner == users.c.owner, sessions.c.expires.is_not(None)
)
_OWNER = select(
    users.c.owner, *(users.c[name] for name in Owner._fields[1:-1]), _first_expiry.scalar_subquery()
)
_BY_ID = _OWNER.where(users.c.id == bindparam("id"))
_BY_NUMBER = _OWNER.where(users.c.owner == bindparam("number"))

_COUNTS = ("revision", "last_key", "last_stamp", "messages", "pending", "passages", "embedded")
_GROW = (
    users.update()
    .where(users.c.owner == bindparam("number"))
    .values({name: users.c[name] + bindparam(f"more_{name}") for name in _COUNTS})
)
_HAS_SESSIONS = exists().where(sessions.c.owner == users.c.owner)


def find(db: Connection, user: str) -> Owner | None:
    return next(map(Owner._make, fetch(db, _BY_ID, {"id": user})), None)


def numbered(db: Connection, number: int) -> Owner | None:
    return next(map(Owner._make, fetch(db, _BY_NUMBER, {"number": number})), None)


def find_or_create(db: Connection, user: str) -> Owner:
    if owner := find(db, user):
        return owner
    new = users.insert().values(id=user, **dict.fromkeys(_COUNTS, 0)).returning(users.c.owner)
    number = db.execute(new).scalar_one()
    grow(db, number, last_key=first_key(number))
    return find_or_create(db, user)


def grow(db: Connection, number: int, **more: int) -> None:
    """Adds to a user's counts."""
    db.execute(_GROW, {"number": number} | {f"more_{name}": more.get(name, 0) for name in _COUNTS})


def listed(db: Connection, after: str, limit: int) -> list[User]:
    query = select(users.c.id, users.c.messages, users.c.pending).order_by(users.c.id)
    rows = db.execute(query.where(users.c.id > after, _HAS_SESSIONS).limit(limit))
    return [User(**row) for row in rows.mappings()]


def totals(db: Connection) -> tuple[int, int, int]:
    """How many users, messages and pending messages there are."""
    query = select(func.count(), func.sum(users.c.messages), func.sum(users.c.pending))
    count, messages, pending = db.execute(query.where(users.c.messages > 0)).one()
    return count, int(messages or 0), int(pending or 0)
