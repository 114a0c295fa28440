"""What the log records about itself: its format, its identity, the model of its vectors."""

from typing import Literal

from sqlalchemy import Connection, select

from longrecall.log.schema import meta

Name = Literal["format", "identity", "model", "fingerprint", "session_ttl", "changing_model"]


def get(db: Connection, name: Name) -> str | None:
    value: str | None = db.scalar(select(meta.c.value).where(meta.c.name == name))
    return value


def put(db: Connection, name: Name, value: object) -> None:
    """None removes the entry."""
    db.execute(meta.delete().where(meta.c.name == name))
    if value is not None:
        db.execute(meta.insert().values(name=name, value=str(value)))
