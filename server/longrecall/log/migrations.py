"""Makes a new log, brings an older one to the current format, and refuses a newer one."""

import logging
import time
import uuid
from contextlib import closing

from sqlalchemy import Connection, inspect

from longrecall.errors import SetupError, Unavailable
from longrecall.folder import replace_durably
from longrecall.log import format_1, meta, schema, slots, sqlite
from longrecall.log.database import Log
from longrecall.log.sqlite import SqliteLog

logger = logging.getLogger(__name__)

_OLD = "format_1_"
_SECONDS_BETWEEN_REPORTS = 3


def format_of(log: Log) -> int | None:
    """Returns None if the database is empty."""
    with log.read() as db:
        return _format(db)


def create(log: Log) -> None:
    with log.write(essential=True) as db:
        # Another replica may have done it while this one waited.
        if _format(db) is None:
            _create_tables(db)
            meta.put(db, "identity", uuid.uuid4())


def upgrade_postgres(log: Log) -> None:
    """Upgrades in one transaction, so that an interruption changes nothing."""
    # This is refused while a replica of the older release is running.
    log.attach(alone=False)
    with log.write() as db:
        if _format(db) == schema.FORMAT:
            return
        for table in format_1.TABLES:
            db.exec_driver_sql(f"ALTER TABLE {table} RENAME TO {_OLD}{table}")
        _convert(db, db, _OLD)
        db.exec_driver_sql(f"DROP TABLE {', '.join(_OLD + table for table in format_1.TABLES)}")


def upgrade_sqlite(old: SqliteLog) -> None:
    """Closes the log. A new file takes its place once it is whole, which leaves no old copy."""
    draft = old.path.with_name(f"{old.path.name}.upgrading")
    sqlite.delete_files(draft)
    try:
        with closing(old), closing(SqliteLog(draft)) as new:
            upgrade_into(old, new)
            if not (old.scrub() and new.scrub()):
                raise Unavailable("Another program has the log open.")
        sqlite.delete_side_files(old.path)
        replace_durably(draft, old.path)
    except Unavailable as error:
        raise SetupError(
            f"The log could not be upgraded, and is unchanged. {error} "
            "The upgrade needs room for a second copy of it."
        ) from None
    finally:
        sqlite.delete_files(draft)


def upgrade_into(old: Log, new: SqliteLog) -> None:
    """Fills an empty SQLite file from a log of format 1, which is only read."""
    with old.snapshot() as source, new.write() as target:
        _convert(source, target)


def _convert(source: Connection, target: Connection, prefix: str = "") -> None:
    _create_tables(target)
    conversion, done, due = format_1.Conversion(source, target, prefix), 0, 0.0
    for count in conversion.steps():
        done += count
        if target is not source:
            # One transaction would keep a third copy in the write-ahead file.
            target.exec_driver_sql("COMMIT")
            target.exec_driver_sql("BEGIN IMMEDIATE")
        if time.monotonic() > due:
            # As a warning, it shows in every command and program that opens the log.
            logger.warning("Upgrading the log: %d%%", 100 * done // max(conversion.total, done))
            due = time.monotonic() + _SECONDS_BETWEEN_REPORTS


def _create_tables(db: Connection) -> None:
    schema.tables.create_all(db, checkfirst=False)
    slots.prepare(db)
    meta.put(db, "format", schema.FORMAT)


def _format(db: Connection) -> int | None:
    present = set(inspect(db).get_table_names())
    if {"meta", "slots"} <= present:
        found = int(meta.get(db, "format") or 0)
    elif present.issuperset(format_1.TABLES):
        found = int(
            db.exec_driver_sql("SELECT value FROM facts WHERE name = 'format'").scalar_one()
        )
    elif clashing := present.intersection(schema.tables.tables):
        raise SetupError(
            f"This database has another program's table {min(clashing)!r}. "
            "Give longrecall a database of its own."
        )
    else:
        return None
    if found > schema.FORMAT:
        raise SetupError(
            f"This log has format {found}, from a newer longrecall; this one reads up to "
            f"{schema.FORMAT}. Upgrade longrecall. Nothing was changed."
        )
    return found
