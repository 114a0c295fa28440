"""Stored summaries of a session's older messages, and jobs for a model to write one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, bindparam, select, tuple_

from longrecall.log import slots
from longrecall.log.dialects import among
from longrecall.log.schema import summaries
from longrecall.log.users import UserRow
from longrecall.messages import SortKey

JOB = "order"
"""The kind of a row that has no text yet. Like a summary, it is deleted with what it covers."""

_MAX_OF_A_RECIPE = 2
_MAX_OF_A_SESSION = 12

_c = summaries.c
_OF_USER = _c.user_number == bindparam("number")
_IN_SESSION = and_(_OF_USER, _c.session_hash == bindparam("session"))
_SORT_KEY = tuple_(_c.sort_time, _c.sequence)
_ALL = (
    select(_c.recipe, _c.sort_time, _c.sequence, slots.data_of(_c.slot))
    .where(_IN_SESSION)
    .order_by(_c.sort_time.desc(), _c.sequence.desc(), _c.recipe)
)
_JOBS = select(_c.user_number, _c.session_hash, _c.recipe, *_SORT_KEY).where(_c.slot.is_(None))


class Stored(NamedTuple):
    recipe: str
    sort_key: SortKey
    text: str = ""


class SummaryJob(NamedTuple):
    user_number: int
    session_hash: int
    recipe: str
    sort_key: SortKey


def of_session(db: Connection, user: UserRow, session: str) -> list[Stored]:
    """Returns the summaries that reach furthest first."""
    rows = db.execute(_ALL, {"number": user.number, "session": user.hash(session)})
    return [
        Stored(recipe, SortKey(*sort_key), slots.unpack_text(data) if data else "")
        for recipe, *sort_key, data in rows
    ]


def store(db: Connection, user: UserRow, session: str, new: Stored) -> None:
    """Keeps the one before it too, so that a wider window does not start from the beginning."""
    old = of_session(db, user, session)
    alike = [row for row in old if row.recipe == new.recipe and row.sort_key != new.sort_key]
    kept = [] if new.recipe.startswith(JOB) else alike[: _MAX_OF_A_RECIPE - 1]
    kept += [row for row in old if row.recipe != new.recipe][: _MAX_OF_A_SESSION - 1 - len(kept)]
    remove(db, user, session, [row for row in old if row not in kept])
    insert(db, user, session, new)


def insert(db: Connection, user: UserRow, session: str, new: Stored) -> None:
    slot = slots.add(db, [slots.pack(new.text)])[0] if new.text else None
    row = user.number, user.hash(session), *new.sort_key, new.recipe, slot
    db.execute(summaries.insert().values(row))


def remove(db: Connection, user: UserRow, session: str, rows: Sequence[Stored]) -> None:
    for row in rows:
        which = and_(_IN_SESSION, _c.recipe == row.recipe, _SORT_KEY.in_([row.sort_key]))
        _delete(db, which, number=user.number, session=user.hash(session))


def jobs(db: Connection) -> list[SummaryJob]:
    return [
        SummaryJob._make([*row, SortKey(time, sequence)])
        for *row, time, sequence in db.execute(_JOBS)
    ]


def discard(db: Connection, user: UserRow, session_hash: int, since: SortKey) -> None:
    """Removes every summary that covers this sort key, because the history there has changed."""
    _delete(db, and_(_IN_SESSION, since <= _SORT_KEY), number=user.number, session=session_hash)


def discard_sessions(db: Connection, user: UserRow, hashes: Sequence[int]) -> None:
    _delete(db, _OF_USER & among(_c.session_hash, "hashes"), number=user.number, hashes=[*hashes])


def _delete(db: Connection, which: ColumnElement[bool], **values: Any) -> None:
    slots.erase(db, db.scalars(summaries.delete().where(which).returning(_c.slot), values))
