"""Sessions without their text, for telling which messages of a chat request are stored already."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, literal_column, select, text

from longrecall.log.dialects import among
from longrecall.log.messages import CURRENT, entry_of
from longrecall.log.schema import INSTRUCTING, messages
from longrecall.messages import Place, Role

_MOST_SESSIONS = 8
_MOST_INTERRUPTED = 100


class Outline(NamedTuple):
    id: str
    role: Role
    gist: int
    timestamp: int
    arrival: int

    @property
    def place(self) -> Place:
        return Place(self.timestamp, self.arrival)


_c = messages.c
_OWNED = _c.owner == bindparam("owner")
_NEWEST = (
    select(messages)
    .where(_OWNED, _c.session == bindparam("session"))
    .order_by(_c.timestamp.desc(), _c.arrival.desc())
    .limit(bindparam("limit"))
)
_ENDING = _NEWEST.with_only_columns(*(_c[name] for name in Outline._fields)).where(
    CURRENT, text(f"NOT {INSTRUCTING}")
)
_INTERRUPTED = _NEWEST.where(_c.interrupted)
# Were it grouped by the bare column, SQLite would read all of the user's messages in its order.
_SESSION = _c.session.concat(literal_column("''"))
_SESSIONS = (
    select(_SESSION)
    .where(_OWNED, among(_c.gist, "gists"), CURRENT)
    .group_by(_SESSION)
    .order_by(func.count(_c.gist.distinct()).desc(), func.max(_c.arrival).desc())
    .limit(_MOST_SESSIONS)
)
_FORGET = text("""
    INSERT INTO forgotten SELECT owner, :gist FROM users WHERE owner = :owner ON CONFLICT DO NOTHING
""")


def ending(db: Connection, owner: int, session: str, limit: int = 2**62) -> list[Outline]:
    """The last current messages, oldest first, system and developer messages aside."""
    rows = db.execute(_ENDING, {"owner": owner, "session": session, "limit": limit}).all()
    return [Outline._make(row) for row in reversed(rows)]


def interrupted_texts(db: Connection, owner: int, session: str) -> list[str]:
    values = {"owner": owner, "session": session, "limit": _MOST_INTERRUPTED}
    return [entry_of(row).message.text for row in db.execute(_INTERRUPTED, values)]


def sessions_with(db: Connection, owner: int, gists: Collection[int]) -> list[str]:
    """The few sessions that hold most of these."""
    return list(db.scalars(_SESSIONS, {"owner": owner, "gists": list(gists)}))


def forget(db: Connection, owner: int, gist: int) -> None:
    """Treats a message that was never stored as deleted, unless its user is gone."""
    db.execute(_FORGET, {"owner": owner, "gist": gist})
