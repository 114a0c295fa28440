"""Keys that are bound to one user. Only their hashes are stored."""

import hashlib
from typing import Any

from sqlalchemy import Connection, bindparam, select

from longrecall.fields import microseconds, moment_at
from longrecall.log import slots, users
from longrecall.log.schema import keys
from longrecall.log.schema import users as user_table
from longrecall.results import Key, NewKey

_KEYS = select(
    *(keys.c[name] for name in Key.model_fields if name != "user"),
    slots.data_of(user_table.c.slot).label("user"),
).join_from(keys, user_table, user_table.c.number == keys.c.user_number)
_BY_DIGEST = _KEYS.where(keys.c.digest == bindparam("digest"))


def add(db: Connection, key: NewKey) -> None:
    row = key.model_dump(exclude={"secret", "user"}) | {"created": microseconds(key.created)}
    number = users.find_or_create(db, key.user).number
    db.execute(keys.insert().values(digest=_digest(key.secret), user_number=number, **row))


def find(db: Connection, secret: str) -> Key | None:
    row = db.execute(_BY_DIGEST, {"digest": _digest(secret)}).first()
    return _key(row) if row else None


def listed(db: Connection, user: str | None) -> list[Key]:
    query = _KEYS if user is None else _KEYS.where(user_table.c.bucket == users.bucket_of(user))
    found = (key for key in map(_key, db.execute(query)) if user in (None, key.user))
    return sorted(found, key=lambda key: (key.user, key.created))


def remove(db: Connection, id: str) -> bool:
    return bool(db.execute(keys.delete().where(keys.c.id == id)).rowcount)


def _digest(secret: str) -> str:
    # A secret is 256 random bits, so a fast hash is as good as a slow one.
    return hashlib.sha256(secret.encode()).hexdigest()


def _key(row: Any) -> Key:
    decoded = {"user": slots.unpack_text(row.user), "created": moment_at(row.created)}
    return Key(**row._asdict() | decoded)
