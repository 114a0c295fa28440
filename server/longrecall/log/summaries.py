"""Stored summaries of a session's older messages."""

from sqlalchemy import Connection, tuple_

from longrecall.log.schema import summaries
from longrecall.messages import Place


def discard(db: Connection, owner: int, session: str, since: Place) -> None:
    """Removes every summary that covers this place, because the history there has changed."""
    db.execute(
        summaries.delete().where(
            summaries.c.owner == owner,
            summaries.c.session == session,
            tuple_(summaries.c.timestamp, summaries.c.arrival) >= since,
        )
    )
