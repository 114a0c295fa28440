"""Deletes messages, sessions and users, and notes that their traces are still to be wiped."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, bindparam, exists, func, select, text

from longrecall.log import messages, passages, schema, sessions, users
from longrecall.log.appending import rewrite_history
from longrecall.log.dialects import among
from longrecall.log.schema import erasures, forgotten, owned
from longrecall.log.users import Owner
from longrecall.messages import Place
from longrecall.passages import Change

_REMEMBER = text("INSERT INTO forgotten VALUES (:owner, :gist) ON CONFLICT DO NOTHING")
_PENDING = select(exists().where(erasures.c.user == bindparam("user")))


class Erasure(NamedTuple):
    id: int
    user: str | None
    wipes: bool


class Erased(NamedTuple):
    messages: int
    change: Change


def erase_message(db: Connection, owner: Owner, id: str) -> Erased | None:
    row = messages.rows_by_id(db, owner.number, [id]).get(id)
    if row is None:
        return None
    erased = _erase(db, owner, schema.messages.c.arrival == row.arrival)
    current = not (row.superseded or row.interrupted)
    sessions.grow(db, owner.number, row.session, messages=-1, current=-current)
    rewrite_history(db, owner, row.session, Place(row.timestamp, row.arrival))
    # An empty session goes too, unless its own ttl must hold for later messages.
    table = schema.sessions
    empty = and_(table.c.id == row.session, table.c.messages == 0, table.c.ttl.is_(None))
    db.execute(table.delete().where(table.c.owner == owner.number, empty))
    return erased


def erase_sessions(db: Connection, owner: Owner, ids: Sequence[str]) -> Erased | None:
    table, summaries = schema.sessions, schema.summaries
    doomed = table.delete().where(table.c.owner == owner.number, table.c.id.in_(ids))
    if not db.execute(doomed).rowcount:
        return None
    db.execute(
        summaries.delete().where(summaries.c.owner == owner.number, summaries.c.session.in_(ids))
    )
    within = and_(schema.messages.c.owner == owner.number, schema.messages.c.session.in_(ids))
    return _erase(db, owner, within)


def erase_user(db: Connection, user: str) -> int:
    """With their keys. The index is left to `pending`."""
    revoked = db.execute(schema.keys.delete().where(schema.keys.c.user == user)).rowcount
    owner = users.find(db, user)
    if owner or revoked:
        db.execute(erasures.insert().values(user=user, wipes=True))
    if owner is None:
        return 0
    for table in schema.users, schema.sessions, schema.speakers, schema.summaries, forgotten:
        db.execute(table.delete().where(table.c.owner == owner.number))
    for table in schema.passages, schema.vectors, schema.words, schema.backlog, schema.messages:
        (key,) = table.primary_key
        deleted = db.execute(table.delete().where(owned(key, owner.number))).rowcount
    return deleted


def forgotten_among(db: Connection, owner: int, gists: Collection[int]) -> set[int]:
    """Which of these are the gists of messages that were deleted or expired."""
    query = select(forgotten.c.gist).where(forgotten.c.owner == owner)
    return set(db.scalars(query.where(among(forgotten.c.gist, "gists")), {"gists": list(gists)}))


def pending(db: Connection) -> list[Erasure]:
    return list(map(Erasure._make, db.execute(select(erasures))))


def is_pending(db: Connection, user: str) -> bool:
    return bool(db.scalar(_PENDING, {"user": user}))


def count_pending(db: Connection) -> int:
    return db.execute(select(func.count()).where(erasures.c.wipes)).scalar_one()


def mark_purged(db: Connection, ids: Collection[int]) -> None:
    change = erasures.update().where(among(erasures.c.id, "ids")).values(user=None)
    db.execute(change, {"ids": list(ids)})


def mark_scrubbed(db: Connection, ids: Collection[int]) -> None:
    done = erasures.delete().where(among(erasures.c.id, "ids"), erasures.c.user.is_(None))
    db.execute(done, {"ids": list(ids)})


def _erase(db: Connection, owner: Owner, which: ColumnElement[bool]) -> Erased:
    table = schema.messages
    rows = db.execute(table.delete().where(which).returning(table.c.arrival, table.c.gist)).all()
    if rows:
        db.execute(_REMEMBER, [{"owner": owner.number, "gist": row.gist} for row in rows])
    removed = passages.remove(db, owner.number, [row.arrival for row in rows])
    users.grow(db, owner.number, revision=1, messages=-len(rows))
    db.execute(erasures.insert().values(user=owner.id, wipes=True))
    return Erased(len(rows), Change(removed=removed))
