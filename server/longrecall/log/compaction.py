"""Gives the space of erased data back to the file system. No server may be using the log."""

from sqlalchemy import Connection, inspect

from longrecall.log import schema, slots
from longrecall.log.database import Log

_OLD = "slots_before_compacting"
_PAGES_A_STEP = 256
_INCREMENTAL = 2


def compact(log: Log) -> None:
    if log.shared:
        with log.read() as db:
            db.exec_driver_sql(f"VACUUM FULL {', '.join(schema.tables.tables)}")
        return
    with log.write(essential=True) as db:
        db.exec_driver_sql(f"ALTER TABLE slots RENAME TO {_OLD}")
        schema.slots.create(db)
        slots.prepare(db)
    finish(log)
    with log.read() as db:
        # An operator may have switched this off. VACUUM needs room for a second copy.
        if db.exec_driver_sql("PRAGMA auto_vacuum").scalar() != _INCREMENTAL:
            db.exec_driver_sql("VACUUM")
    more = True
    while more:
        with log.write(essential=True) as db:
            # The driver runs this statement for one step, and each step frees one page.
            for _ in range(_PAGES_A_STEP):
                db.exec_driver_sql("PRAGMA incremental_vacuum(1)").close()
            more = bool(db.exec_driver_sql("PRAGMA freelist_count").scalar())
    log.scrub()


def finish(log: Log) -> None:
    """Moves the slots that are in use to their new table, if a compaction has begun.

    Each step frees the pages that the next one fills, so it works on a full disk. Deleting from the
    old table leaves stale copies there, and dropping it zeroes them.
    """
    with log.read() as db:
        more = is_unfinished(db)
    while more:
        with log.write(essential=True) as db:
            more = _move_some(db)


def is_unfinished(db: Connection) -> bool:
    return inspect(db).has_table(_OLD)


def _move_some(db: Connection) -> bool:
    sizes = f"SELECT id, length(data) AS size FROM {_OLD} WHERE id > 0 ORDER BY id LIMIT 500"
    if not (page := slots.first_page(db.exec_driver_sql(sizes).all())):
        db.exec_driver_sql(f"DROP TABLE {_OLD}")
        db.execute(schema.free_slots.delete())
        return False
    db.exec_driver_sql(
        f"""INSERT INTO slots SELECT id, data FROM {_OLD} WHERE id BETWEEN 1 AND ?
            AND NOT EXISTS (SELECT 1 FROM free_slots WHERE size = length(data) AND slot = id)
            ORDER BY id""",
        (page[-1].id,),
    )
    db.exec_driver_sql(f"DELETE FROM {_OLD} WHERE id <= ?", (page[-1].id,))
    return True
