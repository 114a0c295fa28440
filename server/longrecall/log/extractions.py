"""The messages that the extraction model has still to read."""

from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from longrecall.log.dialects import among
from longrecall.log.messages import CURRENT
from longrecall.log.schema import USER_SHIFT, extractions, first_key, messages, of_user
from longrecall.log.users import UserRow

_SEQUENCE = extractions.c.sequence
_LISTED = among(_SEQUENCE, "sequences")


def add(db: Connection, sequences: Sequence[int]) -> None:
    """Queues those of these messages that the user or the assistant said."""
    c = messages.c
    spoken = select(c.sequence).where(among(c.sequence, "sequences"), CURRENT)
    spoken = spoken.where(c.role.in_(["user", "assistant"]))
    db.execute(extractions.insert().from_select(["sequence"], spoken), {"sequences": [*sequences]})


def remove(db: Connection, sequences: Sequence[int]) -> None:
    db.execute(extractions.delete().where(_LISTED), {"sequences": list(sequences)})


def count(db: Connection, sequences: Sequence[int]) -> int:
    """Counts those of these messages that are still waiting."""
    query = select(func.count()).where(_LISTED)
    return db.execute(query, {"sequences": list(sequences)}).scalar_one()


def next_user(db: Connection, after: int) -> int | None:
    """Returns the number of the next user with waiting messages, taking users in a circle."""
    for start in first_key(after + 1), 0:
        if sequence := db.scalar(select(func.min(_SEQUENCE)).where(start <= _SEQUENCE)):
            return int(sequence) >> USER_SHIFT
    return None


def oldest(db: Connection, user: UserRow, limit: int) -> list[int]:
    query = select(_SEQUENCE).where(of_user(_SEQUENCE, user.number)).order_by(_SEQUENCE)
    return list(db.scalars(query.limit(limit)))
