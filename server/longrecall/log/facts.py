"""Stores facts. A fact has one row for each message that it comes from, or one if it has none."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, bindparam, exists, func, or_, select

from longrecall.log import slots, tombstones, users
from longrecall.log.dialects import among, insert_into
from longrecall.log.schema import facts
from longrecall.log.users import UserRow
from longrecall.messages import FactKind, FactOrigin, SortKey
from longrecall.text.sentences import plain_wording

NO_MESSAGE = 0
"""The sequence number of a fact that was added through the API."""


class FactRow(NamedTuple):
    id: int
    sequence: int
    wording: int
    """The `wording_of` the text that it began with, by which a repetition is recognised."""
    origin: FactOrigin
    kind: FactKind
    lasting: float
    """The probability that it will still matter in later conversations."""
    timestamp: int
    pinned: bool = False
    dismissed: bool = False
    changed: bool = False
    """Whether a person has done anything to it. If so, it is exported and is never found anew."""
    replaced_by: int = 0
    """The id of an extracted fact that hides this one for as long as it exists."""
    excerpt: bool = True
    """Whether its message holds more than this text."""
    text: str = ""
    said: str = ""
    """The text that it began with, if that came from a message and has been edited."""
    message: str = ""
    session: str = ""
    name: str = ""
    tags: str = ""
    vector: bytes = b""
    offset: bytes = b""
    """Where it starts in its message, in a form that sorts. A later sentence is the newer one."""
    traits: bytes = b""
    """Those of the text as it was found. They do not follow a person's changes."""

    @property
    def was_extracted(self) -> bool:
        """Unlike `origin`, this stays true after an edit."""
        return self.sequence != NO_MESSAGE and self.id != self.wording

    @property
    def is_tie(self) -> bool:
        """Whether it only ties an extracted fact to a message that the model may have drawn on."""
        return self.dismissed and not self.changed


_COLUMNS = FactRow._fields[: FactRow._fields.index("text")]
_TEXT_FIELDS = FactRow._fields.index("vector") - len(_COLUMNS)
_c, _newer, _keyed = facts.c, facts.alias("newer"), facts.alias("keyed")
_OF_USER = _c.user_number == bindparam("number")
_ROWS = select(*(_c[name] for name in _COLUMNS), slots.data_of(_c.slot)).where(_OF_USER)
_OLDEST_FIRST = _c.timestamp, _c.sequence
_IN_FORCE = ~_c.dismissed & ~exists().where(
    _newer.c.user_number == _c.user_number, _newer.c.id == _c.replaced_by, ~_newer.c.dismissed
)


def _where(column: str, test: Callable[[Any], ColumnElement[bool]]) -> ColumnElement[bool]:
    """Finds rows by that column's index. Asked directly, SQLite would scan all the user's."""
    ids = select(_keyed.c.id).where(_keyed.c.user_number == bindparam("number"))
    # The sum keeps the planner from trying each value with each id.
    return _c.id.in_(ids.where(test(_keyed.c[column]))) & test(_c[column] + 0)


_MATCHING = {
    column: _ROWS.where(_where(column, partial(among, parameter="values"))).order_by(*_OLDEST_FIRST)
    for column in ("id", "sequence", "wording")
}
_CHANGED = _MATCHING["sequence"].where(_c.changed)
_SAID_AFTER = _ROWS.where(
    _where("sequence", lambda each: each > bindparam("after")), _IN_FORCE, _c.origin == "said"
)
_DISMISSED = _ROWS.where(_c.dismissed, _c.changed)
_LAST_SEQUENCE = select(func.max(_c.sequence)).where(_OF_USER)
_PRIORITY = _c.pinned, _c.changed, _c.kind == "instruction", _c.lasting, _c.timestamp
# The slots are read last, so that those past the limit are not read at all.
_FOREMOST = _ROWS.where(
    _c.slot.in_(
        select(_c.slot)
        .where(_OF_USER, _IN_FORCE)
        .order_by(*(each.desc() for each in _PRIORITY))
        .limit(bindparam("limit"))
        .correlate(None)
    )
)


def wording_of(user: UserRow, text: str) -> int:
    """Returns a hash that ignores case, spacing and a final full stop."""
    return user.hash(plain_wording(text))


def in_force(db: Connection, user: UserRow, limit: int) -> list[FactRow]:
    """Returns the facts that are neither dismissed nor replaced, in any order.

    Past the limit, the least lasting of those that no person has touched are left out.
    """
    return _read(db, user, _FOREMOST, limit=limit)


def said_after(db: Connection, user: UserRow, sequence: int) -> list[FactRow]:
    """Returns those in force that were found in the messages after this one."""
    return _read(db, user, _SAID_AFTER, after=sequence)


def dismissed(db: Connection, user: UserRow) -> list[FactRow]:
    return _read(db, user, _DISMISSED)


def last_sequence(db: Connection, user: UserRow) -> int:
    return db.scalar(_LAST_SEQUENCE, {"number": user.number}) or 0


def all_of(db: Connection, user: UserRow) -> list[FactRow]:
    """Returns the dismissed and replaced ones too, oldest first."""
    return _read(db, user, _ROWS.order_by(*_OLDEST_FIRST))


def listed(
    db: Connection, user: UserRow, least: float, after: SortKey, limit: int
) -> list[SortKey]:
    """Returns a page of the facts that are this lasting, each as its first time and its id."""
    first = func.min(_c.timestamp)
    shown = or_(_c.lasting >= least, _c.kind == "instruction", _c.changed)
    query = select(first, _c.id).where(_OF_USER, _IN_FORCE, shown).group_by(_c.id)
    query = query.having(or_(first > after[0], and_(first == after[0], _c.id > after[1])))
    page = db.execute(query.order_by(first, _c.id).limit(limit), {"number": user.number})
    return list(map(SortKey._make, page))


def in_force_by_id(db: Connection, user: UserRow, ids: Collection[int]) -> dict[int, list[FactRow]]:
    """Returns the rows of each of these facts that are in force, oldest first."""
    query = _ROWS.where(among(_c.id, "ids"), _IN_FORCE).order_by(*_OLDEST_FIRST)
    found: dict[int, list[FactRow]] = {}
    for row in _read(db, user, query, ids=list(ids)):
        found.setdefault(row.id, []).append(row)
    return found


def matching(db: Connection, user: UserRow, column: str, values: Collection[int]) -> list[FactRow]:
    """Returns the rows whose `id`, `sequence` or `wording` is one of the values, oldest first."""
    return _read(db, user, _MATCHING[column], values=list(values)) if values else []


def changed_in(db: Connection, user: UserRow, sequences: Collection[int]) -> list[FactRow]:
    return _read(db, user, _CHANGED, values=list(sequences)) if sequences else []


def changed_by_id(db: Connection, user: UserRow, ids: Collection[int]) -> dict[int, FactRow]:
    query = _ROWS.where(among(_c.id, "ids"), _c.changed)
    return {row.id: row for row in _read(db, user, query, ids=list(ids))} if ids else {}


def newest_untouched(
    db: Connection, user: UserRow, sequence: int, timestamp: int, limit: int
) -> list[FactRow]:
    """Returns the unchanged facts, not instructions, that were stored and said before a message."""
    query = _ROWS.where(_IN_FORCE, ~_c.changed, _c.kind == "fact")
    query = query.where(_c.sequence < sequence, _c.timestamp <= timestamp)
    return _read(db, user, query.order_by(_c.sequence.desc()).limit(limit))[::-1]


def note_dismissed(db: Connection, user: UserRow, wording: int) -> None:
    """Leaves a hash that outlasts the fact's messages, so that it is never found again."""
    tombstone = _tombstone_of(user, wording)
    tombstones.add(db, user, [(tombstone, tombstone, 0)])


def dismissed_among(db: Connection, user: UserRow, wordings: Collection[int]) -> set[int]:
    by_tombstone = {_tombstone_of(user, wording): wording for wording in wordings}
    present = tombstones.present(db, user, by_tombstone) if wordings else ()
    return {by_tombstone[tombstone] for tombstone in present}


def count_added(db: Connection, user: UserRow) -> int:
    query = select(func.count()).where(_OF_USER, _c.sequence == NO_MESSAGE)
    return db.execute(query, {"number": user.number}).scalar_one()


def insert(db: Connection, user: UserRow, rows: Sequence[FactRow]) -> None:
    if rows:
        texts = attrgetter(*FactRow._fields[len(_COLUMNS) :])
        added = slots.add(db, [slots.pack(*texts(row)) for row in rows])
        own = [dict(zip(_COLUMNS, row, strict=False), user_number=user.number) for row in rows]
        insert_into(db, facts, [row | {"slot": s} for row, s in zip(own, added, strict=True)])
        users.grow(db, user.number, fact_revision=len(rows))


def update(db: Connection, user: UserRow, rows: Sequence[FactRow]) -> None:
    """Stores these rows in place of any with the same id and sequence number."""
    remove(db, user, rows)
    insert(db, user, rows)


def remove(db: Connection, user: UserRow, rows: Sequence[FactRow]) -> None:
    for sequence in {row.sequence for row in rows}:
        ids = [row.id for row in rows if row.sequence == sequence]
        _delete(db, user, and_(_c.sequence == sequence, _c.id.in_(ids)))


def remove_from(
    db: Connection, user: UserRow, erased: Collection[int], superseded: Collection[int]
) -> None:
    """Removes what came from these messages. An extracted fact goes with any one of its own."""
    rows = matching(db, user, "sequence", [*erased, *superseded])
    # A reply that is asked for again takes no fact along, though erasing it later still does.
    rows = [row for row in rows if row.sequence in erased or not row.is_tie]
    if said := {row.sequence for row in rows if not row.was_extracted}:
        _delete(db, user, _where("sequence", lambda each: each.in_(said)) & (_c.id == _c.wording))
    if extracted := {row.id for row in rows if row.was_extracted}:
        _delete(db, user, _c.id.in_(extracted))


def change_model(db: Connection, embed: Callable[[str], bytes]) -> None:
    """Removes the facts that will be found anew, and gives the others the new model's vectors."""
    for number in db.scalars(select(_c.user_number).distinct()).all():
        if user := users.numbered(db, number):
            _delete(db, user, (_c.origin == "said") & ~_c.changed & (_c.replaced_by == 0))
            rows = _read(db, user, _ROWS.where(~_c.dismissed))
            update(db, user, [row._replace(vector=embed(row.text)) for row in rows])


def _tombstone_of(user: UserRow, wording: int) -> int:
    return user.hash(f"dismissed/{wording}")


def _delete(db: Connection, user: UserRow, which: ColumnElement[bool]) -> None:
    deleting = facts.delete().where(_OF_USER, which).returning(_c.slot)
    if freed := db.scalars(deleting, {"number": user.number}).all():
        slots.erase(db, freed)
        users.grow(db, user.number, fact_revision=1)


def _read(db: Connection, user: UserRow, query: Any, **values: Any) -> list[FactRow]:
    found = []
    for *columns, data in db.execute(query, {"number": user.number} | values):
        fields = slots.unpack(data)
        texts = map(bytes.decode, fields[:_TEXT_FIELDS])
        columns += [*texts, *fields[_TEXT_FIELDS:]]
        found.append(FactRow(*columns))
    return found
