"""Hashes of deleted messages, by which one is recognised when it is sent again."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection, bindparam, exists, func, select, text

from longrecall.log.dialects import among, fetch
from longrecall.log.schema import tombstones
from longrecall.log.users import UserRow

_c = tombstones.c
_OF_USER = _c.user_number == bindparam("number")
_LISTED = _OF_USER & among(_c.tombstone, "hashes")
_ANY = select(exists().where(_OF_USER))
_ADD = text("""
    INSERT INTO tombstones (user_number, tombstone, content_hash, session_hash, corrected_in)
    VALUES (:number, :tombstone, :content, :session, :corrected_in) ON CONFLICT DO NOTHING
""")


def add(
    db: Connection,
    user: UserRow,
    hashes: Iterable[tuple[int, int, int | None]],
    corrected_in: int | None = None,
) -> None:
    """`hashes` holds each message's tombstone, content hash and session hash."""
    names = "tombstone", "content", "session"
    shared = {"number": user.number, "corrected_in": corrected_in}
    if rows := [dict(zip(names, each, strict=True), **shared) for each in hashes]:
        db.execute(_ADD, rows)


def remove(db: Connection, user: UserRow, hashes: Collection[int]) -> None:
    db.execute(tombstones.delete().where(_LISTED), {"number": user.number, "hashes": list(hashes)})


def any_of(db: Connection, user: UserRow) -> bool:
    return bool(fetch(db, _ANY, {"number": user.number})[0][0])


def present(db: Connection, user: UserRow, hashes: Collection[int]) -> set[int]:
    """Returns those that are the tombstones of deleted or expired messages."""
    values = {"number": user.number, "hashes": list(hashes)}
    return set(db.scalars(select(_c.tombstone).where(_LISTED), values))


def sessions_by_content(
    db: Connection, user: UserRow, hashes: Collection[int]
) -> dict[int | None, set[int]]:
    """Returns those that are the content hashes of deleted messages, by their session's hash."""
    query = select(_c.session_hash, _c.content_hash).where(
        _OF_USER, among(_c.content_hash, "hashes")
    )
    found: dict[int | None, set[int]] = {}
    for session, content in db.execute(query, {"number": user.number, "hashes": list(hashes)}):
        found.setdefault(session, set()).add(content)
    return found


def checksum(db: Connection, user: UserRow) -> int:
    """Returns a number that changes whenever one of the user's messages is deleted or corrected."""
    query = select(func.sum(_c.tombstone % 1_000_000_007)).where(_OF_USER)
    return int(db.scalar(query, {"number": user.number}) or 0)
