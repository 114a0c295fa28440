"""Copies one log into another that is new, on either database."""

import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Table, func, select, tuple_

from longrecall.errors import SetupError
from longrecall.log import compaction, meta, migrations, schema, slots, users
from longrecall.log.database import Log
from longrecall.log.dialects import last_number, set_last_number
from longrecall.log.sqlite import SqliteLog

_ROWS_A_TURN = 500
_COPIED = [table for table in schema.tables.sorted_tables if table is not schema.free_slots]


def back_up(source: Log, target: SqliteLog) -> int:
    """Fills an empty file. The source may be in use, even by an older release, and is only read."""
    found = migrations.format_of(source)
    if found is None:
        raise SetupError("There is no memory to back up. Check --data and --database-url.")
    if found < schema.FORMAT:
        migrations.upgrade_into(source, target)
    else:
        migrations.create(target)
        copy(source, target)
    with target.write() as db:
        # The original's index runs ahead of this copy, and must never be taken for its own.
        meta.put(db, "identity", uuid.uuid4())
        return users.totals(db)[1]


def copy(source: Log, target: Log) -> None:
    """Copies the source as it was at one moment, whole or not at all."""
    if not is_empty(target):
        raise SetupError("The target already holds a memory. Name an empty one.")
    with source.snapshot() as reading, target.write() as writing:
        if compaction.is_unfinished(reading):
            raise SetupError("This log is being compacted. Finish `longrecall compact` first.")
        schema.tables.drop_all(writing)
        schema.tables.create_all(writing)
        slots.prepare(writing)
        for table in _COPIED:
            for rows in _pages(reading, table):
                writing.execute(table.insert(), [row._asdict() for row in rows])
        for name, column in ("users", "number"), ("erasures", "id"):
            set_last_number(writing, name, column, last_number(reading, name, column))
        if target.shared:
            last_slot = writing.scalar(select(func.max(schema.slots.c.id))) or 0
            set_last_number(writing, "slots", "id", last_slot)


def copy_and_compare(source: Log, target: Log) -> int:
    """Returns only if both hold the same rows. Nobody else may be writing to either."""
    # After an interruption the copy may be there already.
    if is_empty(target) or not _same(source, target):
        copy(source, target)
        if not _same(source, target):
            raise SetupError("The copy differs from the original, which is kept. Empty the target.")
    with target.read() as db:
        return users.totals(db)[1]


def is_empty(log: Log) -> bool:
    with log.read() as db:
        return not db.scalar(select(schema.users.c.number).limit(1))


def _same(one: Log, other: Log) -> bool:
    return all(_checksum(one, table) == _checksum(other, table) for table in _COPIED)


def _checksum(log: Log, table: Table) -> int:
    """Sums the rows' hashes, since the two databases may sort text differently."""
    with log.read() as db:
        return sum(hash(tuple(row)) for rows in _pages(db, table) for row in rows)


def _pages(db: Connection, table: Table) -> Iterator[Sequence[Row[Any]]]:
    if table is schema.slots:
        yield from slots.pages(db)
        return
    key = list(table.primary_key)
    first = query = select(table).order_by(*key).limit(_ROWS_A_TURN)
    while rows := db.execute(query).all():
        yield rows
        query = first.where(tuple_(*key) > tuple(rows[-1]._mapping[column] for column in key))
