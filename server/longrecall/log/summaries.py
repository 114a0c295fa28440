"""Stored summaries of a session's older messages, and orders for a model to write one."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, and_, bindparam, select, text, tuple_

from longrecall.log.schema import UNWRITTEN, summaries, users
from longrecall.messages import Place

ORDER = "order"
"""Starts the recipe of a row with no text. As a summary, it goes with whatever it would cover."""

_MOST_OF_A_RECIPE = 2
_MOST_OF_A_SESSION = 12

_c = summaries.c
_IN_SESSION = and_(_c.owner == bindparam("number"), _c.session == bindparam("session_id"))
_ALL = (
    select(_c.recipe, _c.timestamp, _c.arrival, _c.text)
    .where(_IN_SESSION)
    .order_by(_c.timestamp.desc(), _c.arrival.desc(), _c.recipe)
)
_REMOVE = summaries.delete().where(
    _IN_SESSION, *(_c[name] == bindparam(name) for name in ("recipe", "timestamp", "arrival"))
)
_INSERT = summaries.insert()
_ORDERS = (
    select(users.c.id, _c.owner, _c.session, _c.recipe, _c.timestamp, _c.arrival)
    .join_from(summaries, users, users.c.owner == _c.owner)
    .where(text(UNWRITTEN))
)


class Stored(NamedTuple):
    recipe: str
    place: Place
    text: str = ""


class Order(NamedTuple):
    user: str
    owner: int
    session: str
    recipe: str
    place: Place


def of_session(db: Connection, owner: int, session: str) -> list[Stored]:
    """Those that reach furthest come first."""
    rows = db.execute(_ALL, {"number": owner, "session_id": session})
    return [Stored(recipe, Place(*place), text) for recipe, *place, text in rows]


def store(db: Connection, owner: int, session: str, new: Stored) -> None:
    """Keeps the one before it too, so that a wider window does not start from the beginning."""
    old = of_session(db, owner, session)
    alike = [row for row in old if row.recipe == new.recipe and row.place != new.place]
    kept = [] if new.recipe.startswith(ORDER) else alike[: _MOST_OF_A_RECIPE - 1]
    kept += [row for row in old if row.recipe != new.recipe][: _MOST_OF_A_SESSION - 1 - len(kept)]
    remove(db, owner, session, [row for row in old if row not in kept])
    row = {"owner": owner, "session": session, "recipe": new.recipe, "text": new.text}
    db.execute(_INSERT, row | new.place._asdict())


def remove(db: Connection, owner: int, session: str, rows: Sequence[Stored]) -> None:
    for row in rows:
        where = {"number": owner, "session_id": session, "recipe": row.recipe}
        db.execute(_REMOVE, where | row.place._asdict())


def orders(db: Connection) -> list[Order]:
    rows = db.execute(_ORDERS)
    return [Order(user, owner, id, recipe, Place(*at)) for user, owner, id, recipe, *at in rows]


def discard(db: Connection, owner: int, session: str, since: Place) -> None:
    """Removes every summary that covers this place, because the history there has changed."""
    covering = summaries.delete().where(_IN_SESSION, tuple_(_c.timestamp, _c.arrival) >= since)
    db.execute(covering, {"number": owner, "session_id": session})
