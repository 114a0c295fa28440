"""Gives a message a new body in its old place, and recognises the bodies that it had before."""

import hashlib
from collections.abc import Collection

from sqlalchemy import Connection, bindparam, select

from longrecall.fields import to_json
from longrecall.log import erasure, messages, removals, schema, slots, tombstones
from longrecall.log.dialects import among
from longrecall.log.messages import Body
from longrecall.log.users import UserRow
from longrecall.messages import Entry, StoredMessage

_c, _t = schema.messages.c, schema.tombstones.c
_OLD_WORDINGS = select(_t.corrected_in, _t.content_hash).where(
    _t.user_number == bindparam("number"),
    among(_t.content_hash, "hashes"),
    _t.corrected_in.is_not(None),
)


def correct(db: Connection, user: UserRow, old: Entry, new: StoredMessage, body: Body) -> None:
    """Lists its passages for removal, after which the message is cut again."""
    row = messages.rows_by_id(db, user, [new.id])[new.id]
    hashes = messages.hashes_of(user, new.session, new.id, body, new.content_hash)
    version = _version_of(user, new.id, messages.body_of(old.message).json)
    tombstones.add(db, user, [(version, version, 0)])
    if hashes["tombstone"] != row.tombstone:
        wording = row.tombstone, row.content_hash, row.session_hash
        tombstones.add(db, user, [wording], corrected_in=row.sequence)
    tombstones.remove(db, user, [hashes["tombstone"], _version_of(user, new.id, body.json)])

    moved = slots.replace(db, {row.slot: slots.pack(new.id, new.session, body.json)})
    this, slot = _c.sequence == row.sequence, moved.get(row.slot, row.slot)
    db.execute(schema.messages.update().where(this).values(**hashes, slot=slot, corrected=True))
    removals.add(db, this, erases=False)
    removals.rewrite_history(db, user, row.session_hash, old.sort_key)
    erasure.note(db, user, wipes=True)


def is_outdated(db: Connection, user: UserRow, id: str, body: bytes) -> bool:
    """Whether the message had this body before a correction."""
    return bool(tombstones.present(db, user, [_version_of(user, id, body)]))


def old_wordings(db: Connection, user: UserRow, content_hashes: Collection[int]) -> dict[int, int]:
    """Returns those that corrected messages once had, by each message's sequence number."""
    values = {"number": user.number, "hashes": list(content_hashes)}
    return dict(db.execute(_OLD_WORDINGS, values).all())


def _version_of(user: UserRow, id: str, body: bytes) -> int:
    """Unlike a message's tombstone, this covers its metadata too."""
    digest = hashlib.sha256(to_json(messages.without_nulls(body))).hexdigest()
    return user.hash(f"version/{id}/{digest}")
