"""Turns erased slots, which only data of their own size can use, into pages that anything can use.

It must not make SQLite move a row that is in use (see `slots`). Two changes do not:

- Shrinking a row frees its overflow pages. Only a row that grows can split a page.
- Deleting a row may rebalance its page with at most two neighbours. So a row can go if there are
  four pages' worth of erased rows on each side of it.

Short rows that lie scattered among live ones are left to `compaction`.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, inspect, text

from longrecall.log import compaction, slots

_ENOUGH_BYTES = 40 * 2**20
"""This holds the largest write. A plan frees twice as much, so that plans are rare."""
_MIN_PAGE_BYTES = 1024
"""In smaller pages, even the smallest slot may be larger than the part that a long row keeps."""
_GUARD_PAGES, _ROWS_A_STEP = 4, 1000

_RECLAIMABLE = text("""
    SELECT slot, size, surrounded FROM (
        SELECT slot, size, lead(slot, :guard) OVER ids - lag(slot, :guard) OVER ids IS 2 * :guard
            AS surrounded
        FROM free_slots WINDOW ids AS (ORDER BY slot)
    ) WHERE surrounded OR size >= :page
""")

Step = Sequence[Row[Any]]


def is_needed(db: Connection) -> bool:
    return _free_bytes(db) < _ENOUGH_BYTES


def plan(db: Connection) -> list[Step]:
    """Returns steps that each fit a short transaction. No slot may be taken until all are done."""
    page, missing = _pragma(db, "page_size"), 2 * _ENOUGH_BYTES - _free_bytes(db)
    if page < _MIN_PAGE_BYTES or not _has_settled_slots(db):
        return []
    guard = _GUARD_PAGES * page // slots.MIN_BYTES
    steps: list[Step] = []
    with db.execute(_RECLAIMABLE, {"guard": guard, "page": page}) as reclaimable:
        for rows in reclaimable.partitions(_ROWS_A_STEP):
            while rows and missing > 0:
                steps.append(step := slots.first_page(rows))
                rows, missing = rows[len(step) :], missing - sum(row.size for row in step)
            if missing <= 0:
                break
    return steps


def carry_out(db: Connection, step: Step) -> None:
    if doomed := [(row.slot,) for row in step if row.surrounded]:
        db.exec_driver_sql("DELETE FROM slots WHERE id = ?", doomed)
    if shrunk := [(slots.MIN_BYTES, row.slot) for row in step if not row.surrounded]:
        db.exec_driver_sql("UPDATE slots SET data = zeroblob(?) WHERE id = ?", shrunk)
        db.exec_driver_sql("INSERT INTO free_slots (size, slot) VALUES (?, ?)", shrunk)
    gone = [(row.size, row.slot) for row in step]
    db.exec_driver_sql("DELETE FROM free_slots WHERE size = ? AND slot = ?", gone)


def _has_settled_slots(db: Connection) -> bool:
    return inspect(db).has_table("free_slots") and not compaction.is_unfinished(db)


def _free_bytes(db: Connection) -> int:
    return _pragma(db, "page_size") * _pragma(db, "freelist_count")


def _pragma(db: Connection, name: str) -> int:
    return int(db.exec_driver_sql(f"PRAGMA {name}").scalar_one())
