"""Removes messages and their passages in steps, so that no deletion holds the write lock for long.

A deletion or an edit commits only the list of its messages. Every call on that user carries out
what is listed before it does anything else, so the deletion takes effect whole and at once.
"""

import itertools
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, literal, select

from longrecall.log import backlog, facts, passages, schema, sessions, slots, summaries, tombstones
from longrecall.log.dialects import among
from longrecall.log.schema import USER_SHIFT, Queue, messages, of_user, removals
from longrecall.log.users import UserRow
from longrecall.messages import SortKey

_MESSAGES_A_STEP = _PASSAGES_A_STEP = 256

_NEXT = (
    select(removals.c.erases, messages, slots.SIZE.label("size"))
    .join_from(removals, messages, messages.c.sequence == removals.c.sequence)
    .join(schema.slots, schema.slots.c.id == messages.c.slot)
    .order_by(removals.c.sequence)
    .limit(_MESSAGES_A_STEP)
)


def add(db: Connection, which: ColumnElement[bool], *, erases: bool) -> int:
    """Lists these messages, and returns their number. Without `erases` only passages will go."""
    chosen = select(messages.c.sequence, literal(erases)).where(which)
    adding = removals.insert().from_select(["sequence", "erases"], chosen)
    return db.execute(adding.execution_options(preserve_rowcount=True)).rowcount


def users_with_any(db: Connection) -> set[int]:
    numbers: set[int] = set()
    first = select(removals.c.sequence).order_by(removals.c.sequence).limit(1)
    query = first
    while sequence := db.scalar(query):
        numbers.add(number := sequence >> USER_SHIFT)
        query = first.where(removals.c.sequence >= schema.first_key(number + 1))
    return numbers


def step(db: Connection, user: UserRow) -> list[int]:
    """Carries out some of the user's list. Returns the ids of the passages that it removed."""
    rows = slots.first_page(
        db.execute(_NEXT.where(of_user(removals.c.sequence, user.number))).all()
    )
    sequences = [row.sequence for row in rows]
    backlog.remove(db, user, sequences)
    removed = passages.remove(db, user, sequences, _PASSAGES_A_STEP)
    unfinished = passages.count(db, sequences) if len(removed) == _PASSAGES_A_STEP else {}
    done = [row for row in rows if row.sequence not in unfinished]
    _delete(db, removals, done)
    erased = [row for row in done if row.erases]
    hidden = [row for row in done if not row.erases and row.superseded and not row.findable]
    _delete(db, schema.extractions, erased + hidden)
    facts.remove_from(db, user, _sequences(erased), _sequences(hidden))
    _erase(db, user, erased)
    corrected = _sequences(done) - _sequences(erased + hidden)
    backlog.add(db, user, list(corrected), Queue.UNCUT)
    return removed


def rewrite_history(db: Connection, user: UserRow, session_hash: int, since: SortKey) -> None:
    """Notes that a session is no longer what it was from this sort key on."""
    summaries.discard(db, user, session_hash, since)
    sessions.start_history_version(db, user, session_hash)


def _erase(db: Connection, user: UserRow, rows: Sequence[Row[Any]]) -> None:
    _delete(db, messages, rows)
    slots.erase(db, [row.slot for row in rows])
    tombstones.add(db, user, [(row.tombstone, row.content_hash, row.session_hash) for row in rows])
    by_session = sorted(rows, key=lambda row: (row.session_hash, row.sort_time, row.sequence))
    for session_hash, run in itertools.groupby(by_session, lambda row: row.session_hash):
        erased = list(run)
        current = sum(not (row.superseded or row.interrupted) for row in erased)
        sessions.grow(db, user, session_hash, messages=-len(erased), current=-current)
        rewrite_history(db, user, session_hash, SortKey(erased[0].sort_time, erased[0].sequence))
        sessions.remove(db, user, [session_hash], if_empty=True)


def _sequences(rows: Sequence[Row[Any]]) -> set[int]:
    return {row.sequence for row in rows}


def _delete(db: Connection, table: Any, rows: Sequence[Row[Any]]) -> None:
    if sequences := list(_sequences(rows)):
        db.execute(table.delete().where(among(table.c.sequence, "keys")), {"keys": sequences})
