"""Copies one log into another that is new, on either database."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Table, select, text, tuple_

from longrecall.errors import SetupError
from longrecall.log import schema, users
from longrecall.log.database import Log

_ROWS_A_TURN = 500


def copy(source: Log, target: Log) -> int:
    """As the source was at one moment, and whole or not at all. Returns the number of messages."""
    if not is_empty(target):
        raise SetupError("The target already holds a memory. Name an empty one.")
    with source.snapshot() as reading, target.write() as writing:
        for table in schema.tables.sorted_tables:
            writing.execute(table.delete())
            for rows in _pages(reading, table):
                writing.execute(table.insert(), [row._asdict() for row in rows])
        if writing.dialect.name == "postgresql":
            # Rows that come with their numbers do not move the sequences.
            for name, column in ("users", "owner"), ("erasures", "id"):
                sequence = f"pg_get_serial_sequence('{name}', '{column}')"
                writing.execute(text(f"SELECT setval({sequence}, max({column})) FROM {name}"))
        return users.totals(writing)[1]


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
        return not any(db.scalar(select(t.c.id).limit(1)) for t in (schema.users, schema.keys))


def _same(one: Log, other: Log) -> bool:
    return all(_checksum(one, t) == _checksum(other, t) for t in schema.tables.sorted_tables)


def _checksum(log: Log, table: Table) -> int:
    """A sum, since the two databases may sort text differently."""
    with log.read() as db:
        return sum(hash(tuple(row)) for rows in _pages(db, table) for row in rows)


def _pages(db: Connection, table: Table) -> Iterator[Sequence[Row[Any]]]:
    key = list(table.primary_key)
    first = query = select(table).order_by(*key).limit(_ROWS_A_TURN)
    while rows := db.execute(query).all():
        yield rows
        query = first.where(tuple_(*key) > tuple(rows[-1]._mapping[column] for column in key))
