"""The messages waiting to be cut into passages, or to be embedded and searched for facts."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, exists, func, literal, select

from longrecall.log import schema, slots, users
from longrecall.log.dialects import Number, among, fetch, insert_into
from longrecall.log.schema import (
    USER_SHIFT,
    Queue,
    backlog,
    first_key,
    messages,
    of_user,
    passages,
)
from longrecall.log.users import UserRow

_c = backlog.c
_LISTED = among(_c.sequence, "sequences")
_IN_QUEUE = _c.queue == bindparam("queue")
_NEXT = select(func.min(_c.sequence)).where(_IN_QUEUE, _c.sequence >= bindparam("key"))
_WAITING = select(exists().where(_LISTED, _c.queue != Queue.FAILED.value))
_LAST_KEY = select(schema.users.c.last_key).where(schema.users.c.number == bindparam("number"))
_RECENT_KEYS = 100
_JUST_SAID = select(_c.sequence).where(
    _c.queue == Queue.LIVE.value,
    of_user(_c.sequence, bindparam("number", type_=Number)),
    _c.sequence > _LAST_KEY.scalar_subquery() - _RECENT_KEYS,
    exists().where(messages.c.sequence == _c.sequence, messages.c.session_hash != bindparam("own")),
)
_FINISHED = (
    backlog.delete()
    .where(
        _LISTED,
        _c.queue != Queue.UNCUT.value,
        ~exists().where(passages.c.sequence == _c.sequence, ~passages.c.embedded),
    )
    .returning(_c.sequence)
)
_NEWEST = (
    select(_c.sequence)
    .where(_IN_QUEUE, of_user(_c.sequence, bindparam("number", type_=Number)))
    .order_by(_c.sequence.desc())
    .limit(bindparam("limit"))
)
_UNCUT_PAGE = 200


def add(db: Connection, user: UserRow, sequences: Sequence[int], queue: Queue) -> None:
    if sequences:
        rows = [{"sequence": sequence, "queue": queue.value} for sequence in sequences]
        insert_into(db, backlog, rows)
        users.grow(db, user.number, pending=len(rows))


def move(db: Connection, sequences: Sequence[int], queue: Queue) -> None:
    if sequences:
        change = backlog.update().where(_LISTED).values(queue=queue.value)
        db.execute(change, {"sequences": list(sequences)})


def remove(db: Connection, user: UserRow, sequences: Sequence[int]) -> None:
    removed = db.execute(backlog.delete().where(_LISTED), {"sequences": list(sequences)}).rowcount
    users.grow(db, user.number, pending=-removed)


def remove_finished(db: Connection, user: UserRow, sequences: Sequence[int]) -> set[int]:
    """Removes, and returns, those of these messages whose passages are all stored and embedded."""
    removed = {each for (each,) in fetch(db, _FINISHED, {"sequences": list(sequences)})}
    users.grow(db, user.number, pending=-len(removed))
    return removed


def add_again(db: Connection, user: UserRow, sequences: Sequence[int]) -> None:
    """Queues those of these messages that are current and not queued, to find their facts anew."""
    queued = exists().where(_c.sequence == messages.c.sequence)
    query = select(messages.c.sequence).where(among(messages.c.sequence, "sequences"), ~queued)
    found = db.scalars(query.where(~messages.c.superseded), {"sequences": list(sequences)}).all()
    add(db, user, found, Queue.BULK)


def refill(db: Connection) -> None:
    """Queues every message to be cut into passages again."""
    db.execute(backlog.delete())
    uncut = select(messages.c.sequence, literal(Queue.UNCUT.value))
    db.execute(backlog.insert().from_select(["sequence", "queue"], uncut))
    queued = select(func.count()).where(of_user(_c.sequence, schema.users.c.number))
    db.execute(schema.users.update().values(pending=queued.scalar_subquery()))


def next_user(db: Connection, queue: Queue, after: int) -> int | None:
    """Returns the number of the next user with work in this queue, taking users in a circle."""
    for start in first_key(after + 1), 0:
        if sequence := fetch(db, _NEXT, {"queue": queue.value, "key": start})[0][0]:
            return int(sequence) >> USER_SHIFT
    return None


def newest(db: Connection, user: UserRow, queue: Queue, limit: int) -> list[int]:
    values = {"queue": queue.value, "number": user.number, "limit": limit}
    return [sequence for (sequence,) in fetch(db, _NEWEST, values)]


def uncut(db: Connection, user: UserRow) -> list[int]:
    """Returns the user's oldest messages that wait to be cut: a few, or one that is large."""
    size = select(slots.SIZE).where(
        messages.c.sequence == _c.sequence, schema.slots.c.id == messages.c.slot
    )
    query = select(_c.sequence, size.scalar_subquery().label("size"))
    query = query.where(_c.queue == Queue.UNCUT.value, of_user(_c.sequence, user.number))
    rows = db.execute(query.order_by(_c.sequence).limit(_UNCUT_PAGE)).all()
    return [row.sequence for row in slots.first_page(rows)]


def still_uncut(db: Connection, sequences: Sequence[int]) -> set[int]:
    query = select(_c.sequence).where(_LISTED, _c.queue == Queue.UNCUT.value)
    return set(db.scalars(query, {"sequences": list(sequences)}))


def retry_failed(db: Connection) -> None:
    failed = backlog.update().where(_c.queue == Queue.FAILED.value)
    db.execute(failed.values(queue=Queue.BULK.value))


def count(db: Connection, queue: Queue, user: UserRow | None = None) -> int:
    """Counts the messages in the queue, of this user or of all users."""
    query = select(func.count()).where(_c.queue == queue.value)
    return db.execute(
        query.where(of_user(_c.sequence, user.number)) if user else query
    ).scalar_one()


def just_said(db: Connection, user: UserRow, session: str) -> list[int]:
    """Returns the waiting messages of the user's last small writes to other sessions."""
    values = {"number": user.number, "own": user.hash(session)}
    return [sequence for (sequence,) in fetch(db, _JUST_SAID, values)]


def any_waiting(db: Connection, sequences: Sequence[int]) -> bool:
    return bool(fetch(db, _WAITING, {"sequences": list(sequences)})[0][0])
