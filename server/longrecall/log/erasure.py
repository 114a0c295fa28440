"""Deletes messages, sessions and users, and notes that their traces are still to be wiped."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, bindparam, exists, func, select, tuple_

from longrecall.log import removals, schema, sessions, slots, summaries, users
from longrecall.log.dialects import among
from longrecall.log.schema import erasures, messages, of_user
from longrecall.log.users import UserRow

_ROWS_A_STEP = 2000

_c = erasures.c
_LISTED = among(_c.id, "ids")
_PENDING = select(exists().where(_c.bucket == bindparam("bucket"), _c.slot.is_not(None)))
# Sessions go before summaries, since a summary is only ever stored while its session exists.
_SWEPT = (
    *(schema.removals, schema.backlog, schema.extractions, schema.sessions, schema.title_words),
    *(schema.summaries, messages),
    *(schema.passages, schema.speakers, schema.words, schema.tombstones, schema.facts),
)


class Erasure(NamedTuple):
    id: int
    user_number: int
    wipes: bool
    sweeps: bool
    user: str | None
    """None once the index is clean."""


def erase_messages(db: Connection, user: UserRow, ids: Collection[str]) -> int | None:
    """Returns how many messages will be removed, or None if nothing has changed."""
    listed = among(messages.c.id_hash, "ids").params(ids=list(map(user.hash, ids)))
    return _erase(db, user, listed) or None


def erase_sessions(db: Connection, user: UserRow, hashes: Sequence[int]) -> int | None:
    """Returns how many messages will be removed, or None if nothing has changed."""
    if not sessions.remove(db, user, hashes):
        return None
    summaries.discard_sessions(db, user, hashes)
    return _erase(db, user, messages.c.session_hash.in_(hashes), even_if_none=True)


def erase_user(db: Connection, id: str) -> int:
    """Deletes the user's row and keys, and returns their message count. `sweep` does the rest."""
    if (user := users.find(db, id)) is None:
        return 0
    db.execute(schema.keys.delete().where(schema.keys.c.user_number == user.number))
    table = schema.users
    deleting = table.delete().where(table.c.number == user.number)
    slot, count = db.execute(deleting.returning(table.c.slot, table.c.messages)).one()
    slots.erase(db, [slot])
    note(db, user, wipes=True, sweeps=True)
    return int(count)


def note(db: Connection, user: UserRow, *, wipes: bool, sweeps: bool = False) -> None:
    (slot,) = slots.add(db, [slots.pack(user.id)])
    row = {"user_number": user.number, "bucket": users.bucket_of(user.id), "slot": slot}
    db.execute(erasures.insert(), row | {"wipes": wipes, "sweeps": sweeps})


def sweep(db: Connection, erasure: Erasure) -> None:
    """Deletes some of the rows that an erased user has left, or records that there are none."""
    room = _ROWS_A_STEP
    for table in _SWEPT:
        deleted, more = _delete_some(db, table, erasure.user_number, room)
        if more or (room := room - deleted) <= 0:
            return
    db.execute(erasures.update().where(_c.id == erasure.id).values(sweeps=False))


def pending(db: Connection, *conditions: ColumnElement[bool]) -> list[Erasure]:
    query = select(_c.id, _c.user_number, _c.wipes, _c.sweeps, slots.data_of(_c.slot))
    rows = db.execute(query.where(*conditions))
    return [Erasure._make([*row, data and slots.unpack_text(data)]) for *row, data in rows]


def sweeping(db: Connection) -> list[Erasure]:
    return pending(db, _c.sweeps)


def may_be_pending(db: Connection, user: str) -> bool:
    """Whether the index may still hold points that this user's log has not."""
    return bool(db.scalar(_PENDING, {"bucket": users.bucket_of(user)}))


def count_pending(db: Connection) -> int:
    return db.execute(select(func.count()).where(_c.wipes)).scalar_one()


def mark_purged(db: Connection, ids: Collection[int]) -> None:
    slots.erase(db, db.scalars(select(_c.slot).where(_LISTED), {"ids": list(ids)}))
    db.execute(erasures.update().where(_LISTED).values(slot=None), {"ids": list(ids)})


def mark_scrubbed(db: Connection, ids: Collection[int]) -> None:
    db.execute(erasures.delete().where(_LISTED, _c.slot.is_(None)), {"ids": list(ids)})


def _erase(
    db: Connection, user: UserRow, which: ColumnElement[bool], *, even_if_none: bool = False
) -> int:
    count = removals.add(db, (messages.c.user_number == user.number) & which, erases=True)
    if count or even_if_none:
        users.grow(db, user.number, messages=-count)
        note(db, user, wipes=True)
    return count


def _delete_some(db: Connection, table: Table, number: int, limit: int) -> tuple[int, bool]:
    """Returns how many of the user's rows it deleted, and whether their size made it stop."""
    key = list(table.primary_key)
    own = key[0] == number if key[0].name == "user_number" else of_user(key[0], number)
    size = select(slots.SIZE).where(schema.slots.c.id == table.c.get("slot")).scalar_subquery()
    query = select(*key, func.coalesce(size, 0).label("size")).where(own)
    rows = db.execute(query.order_by(*key).limit(limit)).all()
    if page := slots.first_page(rows):
        deleting = table.delete().where(own, tuple_(*key) <= page[-1][:-1])
        if "slot" in table.c:
            slots.erase(db, db.scalars(deleting.returning(table.c.slot)))
        else:
            db.execute(deleting)
    return len(page), len(page) < len(rows)
