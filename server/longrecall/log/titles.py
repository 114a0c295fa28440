"""The titles of sessions, and the terms by which they are found."""

import re
from collections.abc import Collection

from sqlalchemy import Connection, bindparam, select

from longrecall.log import erasure, sessions, slots
from longrecall.log.dialects import among, fetch
from longrecall.log.schema import passages, title_words
from longrecall.log.schema import sessions as table
from longrecall.log.users import UserRow
from longrecall.text.terms import terms_in

_PUBLIC_ID = re.compile("title-([0-7][0-9a-f]{15})")

_c, _w = table.c, title_words.c
_THIS = _c.user_number == bindparam("number"), _c.session_hash == bindparam("session")
_READ = select(_c.slot, _c.renamed, slots.data_of(_c.slot).label("data")).where(*_THIS)
_CHANGE = table.update().where(*_THIS)
_HOLDING = select(_w.word_hash, _w.session_hash).where(
    _w.user_number == bindparam("number"), among(_w.word_hash, "hashes")
)
_OPENING = (
    select(passages.c.id)
    .where(passages.c.user_number == bindparam("number"), passages.c.thread == bindparam("thread"))
    .order_by(passages.c.position)
    .limit(bindparam("limit"))
)


def put(db: Connection, user: UserRow, session_hash: int, title: str, *, renames: bool) -> bool:
    """Returns whether the title changed. Once a person `renames` a session, no message does."""
    this = {"number": user.number, "session": session_hash}
    row = db.execute(_READ, this).first()
    if row is None or (row.renamed and not renames):
        return False
    id, old = sessions.id_and_title(row.data)
    slot = row.slot
    if title != old:
        slot = slots.replace(db, {slot: slots.pack(id, title)}).get(slot, slot)
        if old:
            sessions.remove_title_words(db, user, [session_hash])
            erasure.note(db, user, wipes=True)
        own = {"user_number": user.number, "session_hash": session_hash}
        if words := [own | {"word_hash": user.hash(term)} for term in terms_in(title)]:
            db.execute(title_words.insert(), words)
    if (slot, renames) != (row.slot, row.renamed):
        db.execute(_CHANGE, this | {"slot": slot, "renamed": renames})
    return title != old


def public_id(session_hash: int) -> str:
    """Returns the id under which a title is proposed for forgetting."""
    return f"title-{session_hash:016x}"


def erase(db: Connection, user: UserRow, ids: Collection[str]) -> int:
    """Takes away the titles that have these ids, and returns their number."""
    hashes = (int(found[1], 16) for found in map(_PUBLIC_ID.fullmatch, ids) if found)
    return sum(put(db, user, each, "", renames=True) for each in hashes)


def holding(db: Connection, user: UserRow, terms: Collection[int]) -> dict[int, set[int]]:
    """Returns those of these terms that each title holds, by its session's hash."""
    term_of = {user.hash(term): term for term in terms}
    found: dict[int, set[int]] = {}
    for word, session in fetch(db, _HOLDING, {"number": user.number, "hashes": list(term_of)}):
        found.setdefault(session, set()).add(term_of[word])
    return found


def opening(db: Connection, user: UserRow, session_hash: int, limit: int) -> list[int]:
    """Returns the ids of a session's first passages."""
    values = {"number": user.number, "thread": session_hash, "limit": limit}
    return [id for (id,) in fetch(db, _OPENING, values)]
