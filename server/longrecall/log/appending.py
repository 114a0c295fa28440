"""Adds messages to a session: all of them or none, and each id once."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, and_, bindparam, func, select

from longrecall.errors import Conflict, NotFound
from longrecall.log import backlog, messages, passages, schema, sessions, summaries, users
from longrecall.log.users import Owner
from longrecall.messages import Message, Place
from longrecall.passages import Change, Draft, Passage, tags_of

_MOST_LIVE_PASSAGES = 16

_INSERT = schema.messages.insert()
_LATEST = select(func.max(schema.messages.c.timestamp)).where(
    schema.messages.c.owner == bindparam("owner"), schema.messages.c.session == bindparam("session")
)


class Incoming(NamedTuple):
    """A message with all that can be worked out before the write lock is taken."""

    id: str
    message: Message
    body: bytes
    gist: int
    drafts: Sequence[Draft]


class Appended(NamedTuple):
    arrivals: list[int]
    """Of all the messages, new or not."""
    duplicates: int
    change: Change


def append(
    db: Connection,
    owner: Owner,
    session: str,
    incoming: Sequence[Incoming],
    replaces: str | None,
    now: int,
) -> Appended:
    # A clock that is set back must not put an answer before its question.
    stamp = max(now, owner.last_stamp)
    stored = messages.rows_by_id(db, owner.number, [each.id for each in incoming])
    rows = {id: row._asdict() for id, row in stored.items()}
    new: list[tuple[Incoming, dict[str, Any]]] = []
    for each in incoming:
        row = _row(each, owner.number, session, owner.last_key + len(new) + 1, stamp)
        if rows.setdefault(each.id, row) is row:
            new.append((each, row))
        else:
            _check_same(rows[each.id], row)

    change = Change()
    # With nothing new this is a retry, whose first try has done the replacing.
    if new:
        removed = _supersede(db, owner, session, replaces, list(stored)) if replaces else []
        change = Change(_insert(db, owner, session, new), removed)
        counts = {
            "messages": len(new),
            "last_key": len(new),
            "last_stamp": stamp - owner.last_stamp,
        }
        users.grow(db, owner.number, revision=1, **counts)
    sessions.touch(db, owner.number, session, now)
    return Appended([row["arrival"] for row in rows.values()], len(incoming) - len(new), change)


def add_passages(
    db: Connection,
    owner: int,
    session: str,
    last_key: int,
    cut: Sequence[tuple[str, Message, Place, Sequence[Draft]]],
) -> list[Passage]:
    """Stores the drafts of these messages (id, message, place, drafts), to be embedded."""
    added: list[Passage] = []
    for id, message, (timestamp, arrival), drafts in cut:
        tags = " ".join(tags_of(message.metadata))
        shared = (arrival, id, session, 0, message.role, message.name, timestamp, tags)
        for draft in drafts:
            added.append(Passage(last_key + len(added) + 1, *shared, *draft, None))
    passages.append(db, owner, session, added)
    arrivals = sorted({passage.arrival for passage in added})
    live = len(added) <= _MOST_LIVE_PASSAGES
    backlog.add(db, arrivals, backlog.Lane.LIVE if live else backlog.Lane.BULK)
    users.grow(db, owner, last_key=len(added), passages=len(added), pending=len(arrivals))
    return added


def put_all_in_order(db: Connection) -> None:
    for owner, session in db.execute(select(schema.sessions.c.owner, schema.sessions.c.id)).all():
        passages.put_in_order(db, owner, session)


def rewrite_history(db: Connection, owner: Owner, session: str, since: Place) -> None:
    """Notes that a session is no longer what it was from this place on."""
    summaries.discard(db, owner.number, session, since)
    sessions.revise(db, owner.number, session, edition=owner.revision + 1)


def _row(each: Incoming, owner: int, session: str, arrival: int, stamp: int) -> dict[str, Any]:
    return messages.time_of(each.message, stamp) | {
        "arrival": arrival,
        "owner": owner,
        "id": each.id,
        "session": session,
        "role": each.message.role,
        "gist": each.gist,
        "superseded": each.message.superseded,
        "interrupted": each.message.interrupted,
        "body": each.body,
    }


def _check_same(first: dict[str, Any], again: dict[str, Any]) -> None:
    both_timed = first["utc_offset"] is not None and again["utc_offset"] is not None
    if first["session"] != again["session"]:
        difference = f"in the session {first['session']!r}"
    elif first["body"] != again["body"] and _said(first["body"]) != _said(again["body"]):
        difference = "with other content"
    elif both_timed and first["timestamp"] != again["timestamp"]:
        difference = "with another timestamp"
    else:
        return
    raise Conflict(
        f"The id {first['id']!r} is taken by a message {difference}. Nothing was stored. "
        'Use a new id; to edit a message, add "replaces".',
        id=first["id"],
        session=first["session"],
    )


def _said(body: bytes) -> dict[str, Any]:
    return {field: value for field, value in json.loads(body).items() if value is not None}


def _supersede(
    db: Connection, owner: Owner, session: str, replaced: str, kept: Sequence[str]
) -> list[int]:
    first = messages.rows_by_id(db, owner.number, [replaced]).get(replaced)
    if first is None or first.session != session:
        raise NotFound(f"replaces: this session has no message {replaced!r}. Nothing was stored.")
    since, table = Place(first.timestamp, first.arrival), schema.messages
    tail = and_(messages.in_session(owner.number, session), since <= messages.PLACE)
    mark = table.update().where(tail, ~table.c.superseded, table.c.id.not_in(kept))
    rows = db.execute(mark.values(superseded=True).returning(table.c.arrival, table.c.interrupted))
    interrupted: dict[int, bool] = dict(rows.all())
    current = len(interrupted) - sum(interrupted.values())
    sessions.grow(db, owner.number, session, messages=0, current=-current)
    rewrite_history(db, owner, session, since)
    db.execute(schema.erasures.insert().values(user=owner.id, wipes=False))
    return passages.remove(db, owner.number, list(interrupted))


def _insert(
    db: Connection, owner: Owner, session: str, new: Sequence[tuple[Incoming, dict[str, Any]]]
) -> list[Passage]:
    latest = db.scalar(_LATEST, {"owner": owner.number, "session": session})
    db.execute(_INSERT, [row for _, row in new])
    current = sum(each.message.current for each, _ in new)
    edition = owner.revision + 1
    sessions.grow(db, owner.number, session, messages=len(new), current=current, edition=edition)

    cut = [(e.id, e.message, Place(row["timestamp"], row["arrival"]), e.drafts) for e, row in new]
    cut.sort(key=lambda each: each[2])
    added = add_passages(db, owner.number, session, owner.last_key + len(new), cut)
    earliest = cut[0][2]
    if latest is not None and earliest.timestamp < latest:
        passages.put_in_order(db, owner.number, session)
        rewrite_history(db, owner, session, earliest)
    return added
