"""Copies one log into another that is new, on either database."""

from sqlalchemy import select, text, tuple_

from longrecall.errors import SetupError
from longrecall.log import schema, users
from longrecall.log.database import Log

_ROWS_A_TURN = 500


def copy(source: Log, target: Log) -> int:
    """As the source was at one moment, and whole or not at all. Returns the number of messages."""
    with source.snapshot() as reading, target.write() as writing:
        if writing.scalar(select(schema.users.c.owner).limit(1)):
            raise SetupError("The target already holds a memory. Name an empty database.")
        for table in schema.tables.sorted_tables:
            writing.execute(table.delete())
            key = list(table.primary_key)
            first = query = select(table).order_by(*key).limit(_ROWS_A_TURN)
            while rows := reading.execute(query).mappings().all():
                writing.execute(table.insert(), [dict(row) for row in rows])
                query = first.where(tuple_(*key) > tuple(rows[-1][column] for column in key))
        if writing.dialect.name == "postgresql":
            # Rows that come with their numbers do not move the sequences.
            for name, column in ("users", "owner"), ("erasures", "id"):
                sequence = f"pg_get_serial_sequence('{name}', '{column}')"
                writing.execute(text(f"SELECT setval({sequence}, max({column})) FROM {name}"))
        return users.totals(writing)[1]
