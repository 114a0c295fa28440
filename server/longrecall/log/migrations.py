"""Brings a log to the current format, and refuses one from a newer release."""

import uuid
from collections.abc import Callable

from sqlalchemy import Connection, inspect

from longrecall.errors import SetupError
from longrecall.log import facts, schema
from longrecall.log.database import Log

# MIGRATIONS[n] turns format n into n + 1. A new log is made at the current format at once.
MIGRATIONS: dict[int, Callable[[Connection], None]] = {}


def current_format() -> int:
    return len(MIGRATIONS) + 1


def migrate(log: Log) -> None:
    with log.read() as db:
        if _format(db) == current_format():
            return
    with log.write() as db:
        # Read again: another replica may have done it while this one waited.
        found = _format(db)
        if found is None:
            schema.tables.create_all(db, checkfirst=False)
            facts.put(db, "identity", uuid.uuid4())
        else:
            for number in range(found, current_format()):
                MIGRATIONS[number](db)
        facts.put(db, "format", current_format())


def _format(db: Connection) -> int | None:
    present = set(inspect(db).get_table_names()) & set(schema.tables.tables)
    if not present:
        return None
    if "facts" not in present:
        raise SetupError(
            f"This database has another program's table {min(present)!r}. "
            "Give longrecall a database of its own."
        )
    found = int(facts.get(db, "format") or 0)
    if found > current_format():
        raise SetupError(
            f"This log has format {found}, from a newer longrecall; this one reads up to "
            f"{current_format()}. Upgrade longrecall. Nothing was changed."
        )
    return found
