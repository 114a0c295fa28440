"""Stores passages, and reads them back with their neighbours in the session."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, LargeBinary, Select, bindparam, func, literal, select

from longrecall.log import schema, slots, users, vocabulary
from longrecall.log.dialects import among, fetch, insert_into
from longrecall.log.schema import of_user, passages
from longrecall.log.users import UserRow
from longrecall.messages import Role, SortKey
from longrecall.text.passages import Passage

REACH = 2
"""How many neighbours on each side are read with a passage."""
_PAGE = 1000

_POSITION = struct.Struct(">?QQQ")
_OFFSETS = struct.Struct("<9I")

_c = passages.c
_hit, _near, _other = (passages.alias(name) for name in ("hit", "near", "other"))


def _beside(passage: Any, column: str, steps: int) -> Any:
    """Selects a column of the passage so many steps after this one, or before it if negative."""
    position, own = _other.c.position, passage.c.position
    query = select(_other.c[column]).where(
        _other.c.user_number == passage.c.user_number,
        _other.c.thread == passage.c.thread,
        position > own if steps > 0 else position < own,
    )
    query = query.order_by(position if steps > 0 else position.desc())
    return query.limit(1).offset(abs(steps) - 1).correlate(passage).scalar_subquery()


_PASSAGES = select(
    *(_c[name] for name in ("id", "sequence", "position", "role", "timestamp", "excerpt")),
    _c.embedded,
    _beside(passages, "id", -1),
    slots.data_of(_c.slot),
)
# The sum keeps planners from scanning all of the user's passages.
_HITS = among(_hit.c.id, "ids") & (_hit.c.user_number + 0 == bindparam("number"))
_NEIGHBOURS = select(_near.c.id).where(
    _HITS,
    _near.c.user_number == _hit.c.user_number,
    _near.c.thread == _hit.c.thread,
    _near.c.position.between(
        func.coalesce(_beside(_hit, "position", -REACH), literal(b"", LargeBinary)),
        func.coalesce(_beside(_hit, "position", REACH), literal(b"\xff", LargeBinary)),
    ),
)
_AROUND = _PASSAGES.where(_c.id.in_(_NEIGHBOURS))
_WITH_IDS = _PASSAGES.where(_c.id.in_(select(_hit.c.id).where(_HITS))).order_by(_c.id)
_OF_MESSAGES = _PASSAGES.where(among(_c.sequence, "sequences")).limit(bindparam("limit"))
_UNEMBEDDED = _OF_MESSAGES.where(~_c.embedded).order_by(_c.sequence.desc())
_OPENING = select(func.min(_c.id)).where(among(_c.sequence, "sequences")).group_by(_c.sequence)
_ENDING = (
    _PASSAGES.where(_c.user_number == bindparam("number"), _c.thread == bindparam("thread"))
    .order_by(_c.position.desc())
    .limit(bindparam("limit"))
)
_LISTED = among(_c.id, "ids")
_SET_EMBEDDED = (
    passages.update().where(_LISTED, ~_c.embedded).values(embedded=True).returning(_c.id, _c.slot)
)


def position_of(role: Role, message: SortKey, id: int) -> bytes:
    return _POSITION.pack(role == "tool", message.time + 2**63, message.sequence, id)


def around(db: Connection, user: UserRow, ids: Sequence[int]) -> list[Passage]:
    """Returns those of these passages that are this user's, with their neighbours."""
    return _read(db, _AROUND, {"number": user.number, "ids": list(ids)})


def with_ids(db: Connection, user: UserRow, ids: Sequence[int]) -> list[Passage]:
    return _read(db, _WITH_IDS, {"number": user.number, "ids": list(ids)})


def opening_ids(db: Connection, sequences: Sequence[int]) -> list[int]:
    """Returns the id of the first passage of each of these messages."""
    return [id for (id,) in fetch(db, _OPENING, {"sequences": list(sequences)})]


def pages(db: Connection, user: UserRow) -> Iterator[list[Passage]]:
    """Yields all of a user's passages."""
    last = 0
    while page := after(db, user, last, _PAGE):
        yield page
        last = page[-1].id


def after(db: Connection, user: UserRow, id: int, limit: int) -> list[Passage]:
    """Returns the user's next passages by id."""
    later = select(_c.id).where(of_user(_c.id, user.number), _c.id > id).order_by(_c.id)
    return with_ids(db, user, db.scalars(later.limit(limit)).all())


def gone(db: Connection, ids: Sequence[int]) -> list[int]:
    return list(set(ids).difference(db.scalars(select(_c.id).where(_LISTED), {"ids": list(ids)})))


def ending(db: Connection, user: UserRow, session: str, limit: int) -> list[Passage]:
    """Returns the last passages of a session, newest first, without tool results."""
    return _read(db, _ENDING, {"number": user.number, "thread": user.hash(session), "limit": limit})


def unembedded(db: Connection, sequences: Sequence[int], limit: int) -> list[Passage]:
    return _read(db, _UNEMBEDDED, {"sequences": list(sequences), "limit": limit})


def count(db: Connection, sequences: Sequence[int]) -> dict[int, int]:
    """Counts the passages of each of these messages that has any."""
    query = select(_c.sequence, func.count()).where(among(_c.sequence, "sequences"))
    return dict(db.execute(query.group_by(_c.sequence), {"sequences": list(sequences)}).all())


def newest_id(db: Connection, user: UserRow) -> int | None:
    newest: int | None = db.scalar(select(func.max(_c.id)).where(of_user(_c.id, user.number)))
    return newest


def inventory(db: Connection, user: UserRow) -> dict[int, bool]:
    """Maps the id of each of a user's passages to whether it is embedded."""
    return dict(db.execute(select(_c.id, _c.embedded).where(of_user(_c.id, user.number))).all())


def insert(db: Connection, user: UserRow, new: Sequence[Passage], dimension: int) -> None:
    """Stores the passages, with room for the vectors that they lack, and counts their words."""
    if not new:
        return
    blank = bytes(2 * dimension)
    rows = [
        {
            "id": passage.id,
            "user_number": user.number,
            "slot": slot,
            "sequence": passage.sequence,
            # Tool results are a thread apart, so that they never part a question from its answer.
            "thread": user.hash(passage.session) ^ (passage.role == "tool"),
            "position": passage.position,
            "role": passage.role,
            "timestamp": passage.timestamp,
            "excerpt": passage.excerpt,
            "embedded": passage.vector is not None,
        }
        for passage, slot in zip(new, slots.add(db, [_packed(p, blank) for p in new]), strict=True)
    ]
    insert_into(db, passages, rows)
    _count(db, user, new, +1)


def save_vectors(db: Connection, user: UserRow, embedded: Sequence[Passage]) -> list[Passage]:
    """Stores the vectors of those passages that still exist and lack one, and returns those."""
    slot_of: dict[int, int] = dict(
        db.execute(_SET_EMBEDDED, {"ids": [p.id for p in embedded]}).all()
    )
    if saved := [passage for passage in embedded if passage.id in slot_of]:
        moved = slots.replace(db, {slot_of[p.id]: _packed(p, b"") for p in saved})
        for id, slot in slot_of.items():
            if slot in moved:
                db.execute(passages.update().where(_c.id == id).values(slot=moved[slot]))
        users.grow(db, user.number, embedded=len(saved))
    return saved


def remove(db: Connection, user: UserRow, sequences: Sequence[int], limit: int) -> list[int]:
    """Removes up to `limit` passages of these messages, and returns their ids."""
    return _delete(db, user, _read(db, _OF_MESSAGES, {"sequences": [*sequences], "limit": limit}))


def replace(
    db: Connection, user: UserRow, changed: Sequence[Passage]
) -> tuple[list[Passage], list[int]]:
    """Gives passages new terms and features. Returns the new passages, and the ids removed.

    They get new ids, since the index tells only by its ids whether it is up to date.
    """
    by_id = {passage.id: passage for passage in changed}
    old = with_ids(db, user, list(by_id))
    new = [
        by_id[passage.id]._replace(id=id, vector=passage.vector)
        for passage, id in zip(old, users.take_keys(db, user.number, len(old)), strict=True)
    ]
    removed = _delete(db, user, old)
    insert(db, user, new, dimension=0)
    return new, removed


def _delete(db: Connection, user: UserRow, doomed: Sequence[Passage]) -> list[int]:
    if ids := [passage.id for passage in doomed]:
        deleting = passages.delete().where(_LISTED).returning(_c.slot)
        slots.erase(db, db.scalars(deleting, {"ids": ids}))
        _count(db, user, doomed, -1)
    return ids


def remove_all(db: Connection) -> None:
    for table in passages, schema.speakers:
        slots.erase(db, db.scalars(table.delete().returning(table.c.slot)))
    db.execute(schema.words.delete())
    db.execute(schema.users.update().values(passages=0, embedded=0))


def _count(db: Connection, user: UserRow, changed: Sequence[Passage], sign: int) -> None:
    vocabulary.count(db, user, changed, sign)
    embedded = sum(passage.vector is not None for passage in changed)
    users.grow(db, user.number, passages=sign * len(changed), embedded=sign * embedded)


def _packed(p: Passage, blank: bytes) -> bytes:
    # The mark tells an empty name from none.
    name = "" if p.name is None else f"={p.name}"
    texts = p.message, p.session, name, p.tags, p.text
    return slots.pack(*texts, p.words, p.features, p.vector or blank)


def _read(db: Connection, query: Select[Any], values: dict[str, Any]) -> list[Passage]:
    """A recall reads hundreds of passages, so this unpacks their slots without a further call."""
    found = []
    for id, sequence, position, role, time, excerpt, embedded, previous, data in fetch(
        db, query, values
    ):
        message, session, name, tags, text, words, features, vector, end = _OFFSETS.unpack_from(
            data
        )
        found.append(
            Passage(
                id,
                sequence,
                data[message:session].decode(),
                data[session:name].decode(),
                position,
                previous,
                role,
                data[name + 1 : tags].decode() if tags > name else None,
                time,
                data[tags:text].decode(),
                data[text:words].decode(),
                excerpt,
                data[words:features],
                data[features:vector],
                data[vector:end] if embedded else None,
            )
        )
    return found
