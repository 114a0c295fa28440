"""What the log records about itself: its format, its identity, the model of its vectors."""

from typing import Literal

from sqlalchemy import Connection, select

from longrecall.log.schema import facts

Fact = Literal["format", "identity", "model", "fingerprint", "session_ttl", "recutting_after"]


def get(db: Connection, name: Fact) -> str | None:
    value: str | None = db.scalar(select(facts.c.value).where(facts.c.name == name))
    return value


def put(db: Connection, name: Fact, value: object) -> None:
    """None removes the fact."""
    db.execute(facts.delete().where(facts.c.name == name))
    if value is not None:
        db.execute(facts.insert().values(name=name, value=str(value)))
