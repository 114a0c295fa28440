"""Stores passages in their session's order, and reads them back with their neighbours."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, and_, bindparam, case, func, select

from longrecall.log import backlog, schema, users, vocabulary
from longrecall.log.dialects import Number, among, fetch
from longrecall.log.schema import owned, passages, vectors
from longrecall.passages import Passage

# Tool results are counted from here, so that they never part a question from its answer.
_TOOL_POSITIONS = 1 << 40

_WITH_VECTORS = passages.outerjoin(vectors, vectors.c.passage == passages.c.id)
_PASSAGES = select(
    *(passages.c[name] for name in Passage._fields[:-1]), vectors.c.vector
).select_from(_WITH_VECTORS)

_hit, _near = passages.alias("hit"), passages.alias("near")
_reach = bindparam("reach", type_=Number)
_NEIGHBOURS = select(_near.c.id).where(
    among(_hit.c.id, "ids"),
    _hit.c.owner + 0 == bindparam("owner"),  # The sum keeps planners from scanning by owner.
    _near.c.owner == _hit.c.owner,
    _near.c.session == _hit.c.session,
    _near.c.position.between(_hit.c.position - _reach, _hit.c.position + _reach),
)
_AROUND = _PASSAGES.where(passages.c.id.in_(_NEIGHBOURS))
_WITH_IDS = _PASSAGES.where(among(passages.c.id, "ids"))
_OF_MESSAGES = _PASSAGES.where(among(passages.c.arrival, "arrivals"))
_UNEMBEDDED = (
    _OF_MESSAGES.where(vectors.c.passage.is_(None))
    .order_by(passages.c.arrival.desc())
    .limit(bindparam("limit"))
)

_IN_SESSION = and_(
    passages.c.owner == bindparam("number"), passages.c.session == bindparam("session_id")
)
_BACKWARD = and_(_IN_SESSION, passages.c.position < bindparam("below"))
_LAST_POSITION = select(func.max(passages.c.position)).where(_BACKWARD)
_ENDING = _PASSAGES.where(_BACKWARD).order_by(passages.c.position.desc()).limit(bindparam("limit"))
_EXISTING = select(passages.c.id).where(among(passages.c.id, "ids"))
_INSERT = passages.insert()


def around(db: Connection, owner: int, ids: Sequence[int], reach: int) -> list[Passage]:
    """Those of these passages that are this user's, with `reach` neighbours on each side."""
    return _read(db, _AROUND, {"owner": owner, "ids": list(ids), "reach": reach})


def with_ids(db: Connection, ids: Sequence[int]) -> list[Passage]:
    return _read(db, _WITH_IDS, {"ids": list(ids)})


def gone(db: Connection, ids: Sequence[int]) -> list[int]:
    return list(set(ids).difference(db.scalars(_EXISTING, {"ids": list(ids)})))


def ending(db: Connection, owner: int, session: str, limit: int) -> list[Passage]:
    """The last passages of a session, newest first, tool results aside."""
    where = {"number": owner, "session_id": session, "below": _TOOL_POSITIONS}
    return _read(db, _ENDING, where | {"limit": limit})


def unembedded(db: Connection, arrivals: Sequence[int], limit: int) -> list[Passage]:
    return _read(db, _UNEMBEDDED, {"arrivals": list(arrivals), "limit": limit})


def inventory(db: Connection, owner: int) -> dict[int, bool]:
    """The ids of a user's passages, and whether each is embedded."""
    query = select(passages.c.id, vectors.c.passage.is_not(None)).select_from(_WITH_VECTORS)
    return {id: bool(has) for id, has in db.execute(query.where(owned(passages.c.id, owner)))}


def append(db: Connection, owner: int, session: str, new: Sequence[Passage]) -> None:
    """Gives each the next position in the session, and counts their words."""
    rows = []
    for start, tool in (0, False), (_TOOL_POSITIONS, True):
        if run := [passage for passage in new if (passage.role == "tool") == tool]:
            where = {"number": owner, "session_id": session, "below": start + _TOOL_POSITIONS}
            last = max(db.scalar(_LAST_POSITION, where) or 0, start)
            rows += [
                passage._asdict() | {"owner": owner, "position": position}
                for position, passage in enumerate(run, last + 1)
            ]
    if rows:
        db.execute(_INSERT, rows)
        vocabulary.count(db, owner, new, +1)


def put_in_order(db: Connection, owner: int, session: str) -> None:
    """Numbers a session's passages afresh, after some have arrived out of time order."""
    start = case((passages.c.role == "tool", _TOOL_POSITIONS), else_=0)
    number = func.row_number().over(
        partition_by=passages.c.role == "tool",
        order_by=(passages.c.timestamp, passages.c.arrival, passages.c.id),
    )
    right = select(passages.c.id, (start + number).label("position")).where(_IN_SESSION).subquery()
    moved = and_(passages.c.id == right.c.id, passages.c.position != right.c.position)
    change = passages.update().where(moved).values(position=right.c.position)
    db.execute(change, {"number": owner, "session_id": session})


def remove(db: Connection, owner: int, arrivals: Sequence[int]) -> list[int]:
    """Removes the passages of these messages with all that was derived, and gives their ids."""
    doomed = _read(db, _OF_MESSAGES, {"arrivals": list(arrivals)})
    ids = [passage.id for passage in doomed]
    vocabulary.count(db, owner, doomed, -1)
    db.execute(vectors.delete().where(among(vectors.c.passage, "ids")), {"ids": ids})
    db.execute(passages.delete().where(among(passages.c.id, "ids")), {"ids": ids})
    embedded = sum(passage.vector is not None for passage in doomed)
    pending = backlog.remove(db, arrivals)
    users.grow(db, owner, passages=-len(ids), embedded=-embedded, pending=-pending)
    return ids


def remove_all(db: Connection) -> None:
    for table in passages, vectors, schema.words, schema.speakers, schema.backlog:
        db.execute(table.delete())
    db.execute(schema.users.update().values(passages=0, embedded=0, pending=0))


def _read(db: Connection, query: Select[Any], values: dict[str, Any]) -> list[Passage]:
    return list(map(Passage._make, fetch(db, query, values)))
