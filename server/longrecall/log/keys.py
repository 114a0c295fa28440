"""Keys that are bound to one user. Only their hashes are stored."""

import hashlib
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select

from longrecall.fields import microseconds, moment_at
from longrecall.log.schema import keys
from longrecall.results import Key, NewKey

_KEYS = select(*(keys.c[name] for name in Key.model_fields))
_BY_DIGEST = _KEYS.where(keys.c.digest == bindparam("digest"))


def add(db: Connection, key: NewKey) -> None:
    row = key.model_dump(exclude={"secret"}) | {"created": microseconds(key.created)}
    db.execute(keys.insert().values(digest=_digest(key.secret), **row))


def find(db: Connection, secret: str) -> Key | None:
    row = db.execute(_BY_DIGEST, {"digest": _digest(secret)}).first()
    return _key(row) if row else None


def listed(db: Connection, user: str | None) -> list[Key]:
    query = _KEYS if user is None else _KEYS.where(keys.c.user == user)
    return [_key(row) for row in db.execute(query.order_by(keys.c.user, keys.c.created))]


def remove(db: Connection, id: str) -> bool:
    return bool(db.execute(keys.delete().where(keys.c.id == id)).rowcount)


def _digest(secret: str) -> str:
    # A secret is 256 random bits, so a fast hash is as good as a slow one.
    return hashlib.sha256(secret.encode()).hexdigest()


def _key(row: Row[Any]) -> Key:
    return Key(**row._asdict() | {"created": moment_at(row.created)})
