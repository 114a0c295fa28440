"""The messages that are still to be embedded."""

from collections.abc import Sequence
from enum import IntEnum

from sqlalchemy import Connection, bindparam, exists, func, select

from longrecall.log import users
from longrecall.log.dialects import among
from longrecall.log.schema import OWNER_SHIFT, backlog, first_key, owned, passages, vectors
from longrecall.passages import Passage


class Lane(IntEnum):
    LIVE = 0
    BULK = 1
    FAILED = 2


_LISTED = among(backlog.c.arrival, "arrivals")
_IN_LANE = backlog.c.lane == bindparam("lane")
_NEXT = select(func.min(backlog.c.arrival)).where(_IN_LANE, backlog.c.arrival >= bindparam("key"))
_WAITING = select(exists().where(_LISTED, backlog.c.lane != Lane.FAILED.value))

_has_vector = exists().where(vectors.c.passage == passages.c.id)
_LACKING = select(passages.c.id).where(among(passages.c.id, "ids"), ~_has_vector)
_DONE = backlog.delete().where(
    _LISTED, ~exists().where(passages.c.arrival == backlog.c.arrival, ~_has_vector)
)
_ADD, _ADD_VECTORS = backlog.insert(), vectors.insert()


def add(db: Connection, arrivals: Sequence[int], lane: Lane) -> None:
    if arrivals:
        db.execute(_ADD, [{"arrival": arrival, "lane": lane.value} for arrival in arrivals])


def remove(db: Connection, arrivals: Sequence[int]) -> int:
    return db.execute(backlog.delete().where(_LISTED), {"arrivals": list(arrivals)}).rowcount


def next_owner(db: Connection, lane: Lane, after: int) -> int | None:
    """The next user with work in this lane, going round."""
    for start in first_key(after + 1), 0:
        if arrival := db.scalar(_NEXT, {"lane": lane.value, "key": start}):
            return int(arrival) >> OWNER_SHIFT
    return None


def newest(db: Connection, owner: int, lane: Lane, limit: int) -> list[int]:
    query = select(backlog.c.arrival).where(_IN_LANE, owned(backlog.c.arrival, owner))
    query = query.order_by(backlog.c.arrival.desc()).limit(limit)
    return list(db.scalars(query, {"lane": lane.value}))


def save(db: Connection, owner: int, embedded: Sequence[Passage]) -> list[Passage]:
    """Stores the vectors of those passages that still exist and lack one, and returns those."""
    lacking = set(db.scalars(_LACKING, {"ids": [passage.id for passage in embedded]}))
    saved = [passage for passage in embedded if passage.id in lacking]
    if saved:
        db.execute(_ADD_VECTORS, [{"passage": p.id, "vector": p.vector} for p in saved])
        done = db.execute(_DONE, {"arrivals": [passage.arrival for passage in saved]}).rowcount
        users.grow(db, owner, revision=1, embedded=len(saved), pending=-done)
    return saved


def set_aside(db: Connection, arrivals: Sequence[int]) -> None:
    change = backlog.update().where(_LISTED).values(lane=Lane.FAILED.value)
    db.execute(change, {"arrivals": list(arrivals)})


def retry_failed(db: Connection) -> None:
    failed = backlog.update().where(backlog.c.lane == Lane.FAILED.value)
    db.execute(failed.values(lane=Lane.BULK.value))


def count_failed(db: Connection) -> int:
    return db.execute(select(func.count()).where(backlog.c.lane == Lane.FAILED.value)).scalar_one()


def any_waiting(db: Connection, arrivals: Sequence[int]) -> bool:
    return bool(db.scalar(_WAITING, {"arrivals": list(arrivals)}))
