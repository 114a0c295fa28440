"""Stores what an erasure must remove from the disk, in rows that SQLite never copies.

When SQLite rebalances a tree it leaves old copies of rows in the unused part of pages, where
`secure_delete` misses them. A table is not rebalanced as long as rows are only appended to it or
overwritten at the same size. So a slot is padded to one of a few sizes, an erasure fills it with
zeros, and a later write of that size uses it again. On a full disk, `reclaiming` frees it for
other sizes. PostgreSQL simply deletes it.
"""

import itertools
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, exists, func, select, text

from longrecall.log.dialects import among, change, fetch, insert_into
from longrecall.log.schema import free_slots, slots

SIZE = func.length(slots.c.data)
IN_USE = (slots.c.id > 0) & ~exists().where(
    free_slots.c.size == SIZE, free_slots.c.slot == slots.c.id
)

MIN_BYTES = 64
_PAGE_BYTES, _PAGE_SLOTS = 2 * 2**20, 2000

_LISTED = among(slots.c.id, "ids")
_READ = select(slots.c.data).where(slots.c.id == bindparam("id"))
_OVERWRITE = slots.update().where(slots.c.id == bindparam("slot")).values(data=bindparam("data"))
_SIZES = select(slots.c.id, SIZE).where(_LISTED)
_LAST_ID = select(func.max(slots.c.id))
_ANY_FREE = select(exists().select_from(free_slots))
_TAKE_FREE = text("""
    DELETE FROM free_slots WHERE size = :size
        AND slot IN (SELECT slot FROM free_slots WHERE size = :size LIMIT :count)
    RETURNING slot
""")
_NEXT_IDS = text(
    "SELECT nextval(pg_get_serial_sequence('slots', 'id')) FROM generate_series(1, :n)"
)


def pack(*fields: str | bytes) -> bytes:
    """Returns a slot's data: the offsets at which the fields start and end, then the fields."""
    encoded = [field.encode() if isinstance(field, str) else field for field in fields]
    offsets = itertools.accumulate(map(len, encoded), initial=4 * (len(fields) + 1))
    return b"".join([struct.pack(f"<{len(fields) + 1}I", *offsets), *encoded])


def unpack(data: bytes) -> list[bytes]:
    offsets = struct.unpack_from(f"<{data[0] // 4}I", data)
    return [data[start:end] for start, end in itertools.pairwise(offsets)]


def unpack_text(data: bytes) -> str:
    """Returns the first field, as text."""
    return unpack(data)[0].decode()


def data_of(slot: ColumnElement[int]) -> ColumnElement[bytes]:
    return select(slots.c.data).where(slots.c.id == slot).scalar_subquery()


def read(db: Connection, id: int) -> bytes:
    return bytes(fetch(db, _READ, {"id": id})[0][0])


def prepare(db: Connection) -> None:
    """Fills the first page of a new table, whatever its size, with rows that hold nothing.

    SQLite does copy that page once, and a VACUUM without `secure_delete` leaves the original.
    """
    if db.dialect.name == "sqlite":
        db.execute(slots.insert(), [{"id": id, "data": bytes(400)} for id in range(-170, 1)])


def add(db: Connection, packed: Sequence[bytes]) -> list[int]:
    """Returns the slots' ids, in the same order."""
    padded = [_padded(data) for data in packed]
    free = _take_free(db, padded) if padded and fetch(db, _ANY_FREE, {})[0][0] else {}
    if free:
        change(db, _OVERWRITE, [{"slot": id, "data": padded[at]} for at, id in free.items()])
    rest = [at for at in range(len(padded)) if at not in free]
    new = dict(zip(rest, _new_ids(db, len(rest)), strict=True)) if rest else {}
    if new:
        insert_into(db, slots, [{"id": id, "data": padded[at]} for at, id in new.items()])
    return [id for _, id in sorted((free | new).items())]


def replace(db: Connection, packed: dict[int, bytes]) -> dict[int, int]:
    """Gives slots new data. Returns the new ids of those that had to move to another size."""
    sizes = dict(fetch(db, _SIZES, {"ids": [*packed]}))
    padded = {id: _padded(data) for id, data in packed.items()}
    moved = {id: data for id, data in padded.items() if len(data) != sizes[id]}
    if staying := [{"slot": id, "data": data} for id, data in padded.items() if id not in moved]:
        change(db, _OVERWRITE, staying)
    erase(db, moved)
    return dict(zip(moved, add(db, list(moved.values())), strict=True))


def erase(db: Connection, ids: Iterable[int | None]) -> None:
    if not (listed := [id for id in ids if id is not None]):
        return
    if db.dialect.name != "sqlite":
        db.execute(slots.delete().where(_LISTED), {"ids": listed})
        return
    db.execute(slots.update().where(_LISTED).values(data=func.zeroblob(SIZE)), {"ids": listed})
    freed = select(SIZE, slots.c.id).where(_LISTED)
    db.execute(free_slots.insert().from_select(["size", "slot"], freed), {"ids": listed})


def first_page(rows: Sequence[Any]) -> Sequence[Any]:
    """Returns as many of these rows as one short transaction can handle, by their `size`."""
    sizes = itertools.accumulate(row.size for row in rows)
    return rows[: max(sum(size <= _PAGE_BYTES for size in sizes), 1)]


def pages(db: Connection) -> Iterator[Sequence[Row[Any]]]:
    """Yields the slots that are in use, by rising id."""
    sizes = select(slots.c.id, SIZE.label("size")).where(slots.c.id > bindparam("after"), IN_USE)
    sizes, after = sizes.order_by(slots.c.id).limit(_PAGE_SLOTS), 0
    while ids := [row.id for row in first_page(db.execute(sizes, {"after": after}).all())]:
        yield db.execute(select(slots).where(_LISTED).order_by(slots.c.id), {"ids": ids}).all()
        after = ids[-1]


def _padded(data: bytes) -> bytes:
    """Pads to one of four sizes between two powers of two, which wastes a tenth on average."""
    step = max(1 << len(data).bit_length() >> 3, MIN_BYTES)
    return data + bytes(-len(data) % step)


def _take_free(db: Connection, padded: Sequence[bytes]) -> dict[int, int]:
    """Maps positions in `padded` to free slots of the right size, as far as there are some."""
    by_size = defaultdict(list)
    for at, data in enumerate(padded):
        by_size[len(data)].append(at)
    taken: dict[int, int] = {}
    for size, positions in by_size.items():
        ids = (id for (id,) in fetch(db, _TAKE_FREE, {"size": size, "count": len(positions)}))
        taken.update(zip(positions, ids, strict=False))
    return taken


def _new_ids(db: Connection, count: int) -> Iterable[int]:
    if db.dialect.name != "sqlite":
        return db.scalars(_NEXT_IDS, {"n": count}).all()
    [(last,)] = fetch(db, _LAST_ID, {})
    return range(last + 1, last + 1 + count)
