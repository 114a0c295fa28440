"""Adds messages to a session: all of them or none, each id once, and none that was deleted."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection, and_, bindparam, select

from longrecall.errors import Conflict, NotFound
from longrecall.fields import microseconds
from longrecall.log import (
    backlog,
    corrections,
    erasure,
    messages,
    passages,
    removals,
    schema,
    sessions,
    slots,
    titles,
    tombstones,
    users,
)
from longrecall.log.messages import Body, without_nulls
from longrecall.log.schema import Queue
from longrecall.log.users import UserRow
from longrecall.messages import Message, SortKey, id_within
from longrecall.text.passages import Change, Draft, Passage

_MAX_LIVE_PASSAGES = 16
_CLOCK_TOLERANCE = 5 * 60 * 10**6
"""A timestamp that lies further ahead than this comes from a wrong clock."""

_c = schema.messages.c
_LAST = (
    select(_c.sort_time, _c.timestamp)
    .where(_c.user_number == bindparam("number"), _c.session_hash == bindparam("session"))
    .where(_c.sort_time <= bindparam("until"))
    .order_by(_c.sort_time.desc(), _c.sequence.desc())
    .limit(1)
)


class Incoming(NamedTuple):
    """A message with all that can be worked out before the write lock is taken."""

    id: str
    message: Message
    body: Body
    content_hash: int
    drafts: Sequence[Draft] | None
    """None if it is to be cut into passages later."""


class Write(NamedTuple):
    session: str
    incoming: Sequence[Incoming]
    replaces: str | None
    restore: bool
    """Whether messages that were deleted are stored again."""
    now: int
    dimension: int
    hides_to: SortKey = messages.END
    """The messages that it replaces are hidden from search up to here. Later ones are findable."""


class Appended(NamedTuple):
    sequences: list[int]
    """The sequence numbers of all the messages that are stored, new or not."""
    new: dict[str, int]
    """The sequence number of each new message, by its id."""
    deleted: set[str]
    """The ids of those that stay deleted, or were sent as they were before a correction."""
    change: Change


class Cut(NamedTuple):
    """A message with some or all of its passages."""

    id: str
    session: str
    message: Message
    sort_key: SortKey
    timestamp: int
    drafts: Sequence[Draft]


class _Version(NamedTuple):
    """What must agree for two messages with one id to be the same."""

    session: str
    body: bytes
    timestamp: int | None


_Rows = list[tuple[Incoming, dict[str, Any]]]


def append(db: Connection, user: UserRow, write: Write) -> Appended:
    has_deleted = tombstones.any_of(db, user)
    stored, outdated, new = _split_off_stored(db, user, write, has_deleted)
    deleted = _deleted_among(db, user, write, new) if has_deleted else set()
    new = [(each, row) for each, row in new if each.id not in deleted]
    gone = deleted | outdated

    change = Change()
    # With nothing new this is a retry, whose first try has done the replacing.
    if new:
        removed = _supersede(db, user, write, write.replaces, stored) if write.replaces else []
        change = Change(_insert(db, user, write, new), removed)
        users.grow(db, user.number, messages=len(new))
    given = (each.message.longrecall_title for each in write.incoming[::-1] if each.id not in gone)
    if title := next(filter(None, given), None):
        titles.put(db, user, user.hash(write.session), title, renames=False)
    sessions.touch(db, user, write.session, write.now)
    sequences = {each.id: row["sequence"] for each, row in new}
    return Appended([*stored, *sequences.values()], sequences, gone, change)


def add_passages(
    db: Connection, user: UserRow, cut: Sequence[Cut], dimension: int
) -> list[Passage]:
    ids = iter(users.take_keys(db, user.number, sum(len(each.drafts) for each in cut)))
    added = []
    for id, session, message, sort_key, timestamp, drafts in cut:
        for draft, key in zip(drafts, ids, strict=False):
            position = passages.position_of(message.role, sort_key, key)
            where = key, sort_key.sequence, id, session, position, None
            about = message.role, message.name, timestamp
            added.append(Passage._make([*where, *about, *draft, None]))
    passages.insert(db, user, added, dimension)
    return added


def _split_off_stored(
    db: Connection, user: UserRow, write: Write, has_deleted: bool
) -> tuple[list[int], set[str], _Rows]:
    """Returns the stored messages' sequence numbers, the outdated ones' ids, and the new rows."""
    ids = [each.id for each in write.incoming]
    found = messages.rows_by_id(db, user, ids)
    if has_deleted:
        # An import may have stored it under a longer id, while a deleted message had this one.
        longer = {id_within(write.session, id): id for id in ids if id not in found}
        found |= {longer[id]: row for id, row in messages.rows_by_id(db, user, [*longer]).items()}
    first: dict[str, _Version] = {}
    for each in write.incoming:
        given = each.message.timestamp
        sent = _Version(write.session, each.body.json, microseconds(given) if given else None)
        _check_same(each.id, first.setdefault(each.id, sent), sent)
    outdated = set()
    for id, row in found.items():
        stored_id, session, body = slots.unpack(slots.read(db, row.slot))
        if row.corrected and corrections.is_outdated(db, user, stored_id.decode(), first[id].body):
            outdated.add(id)
            body = first[id].body
        timestamp = None if row.utc_offset is None else row.timestamp
        _check_same(id, _Version(session.decode(), body, timestamp), first[id])
    new = [each for each in write.incoming if first.pop(each.id, None) and each.id not in found]
    sequences = [row.sequence for row in found.values()]
    return sequences, outdated, [(each, _row(user, write, each)) for each in new]


def _deleted_among(db: Connection, user: UserRow, write: Write, new: _Rows) -> set[str]:
    """Returns the ids of those that were deleted, or none if the write restores them."""
    id_of = {row["tombstone"]: each.id for each, row in new}
    for each, _ in new:
        # It may have been stored, and deleted, by a release that did not clean its text.
        if uncleaned := each.message.longrecall_uncleaned:
            body = Body.of(without_nulls(each.body.json) | uncleaned)
            id_of[messages.tombstone_of(user, write.session, each.id, body)] = each.id
    present = tombstones.present(db, user, id_of)
    if write.restore:
        tombstones.remove(db, user, present)
        return set()
    return {id_of[tombstone] for tombstone in present}


def _row(user: UserRow, write: Write, each: Incoming) -> dict[str, Any]:
    message, given = each.message, each.message.timestamp
    return messages.hashes_of(user, write.session, each.id, each.body, each.content_hash) | {
        "timestamp": microseconds(given) if given else write.now,
        "utc_offset": int((given.utcoffset() or timedelta()).total_seconds()) if given else None,
        "role": message.role,
        "superseded": message.superseded,
        "interrupted": message.interrupted,
        "findable": message.findable,
    }


def _check_same(id: str, first: _Version, again: _Version) -> None:
    both_timed = first.timestamp is not None and again.timestamp is not None
    if first.session != again.session:
        difference = f"in the session {first.session!r}"
    elif first.body != again.body and without_nulls(first.body) != without_nulls(again.body):
        difference = "with other content"
    elif both_timed and first.timestamp != again.timestamp:
        difference = "with another timestamp"
    else:
        return
    cause = f"The id {id!r} is taken by a message {difference}."
    raise Conflict(
        f"{cause} Nothing was stored. Use a new id. To change that message, send "
        "PATCH /v1/users/{user}/messages/{id}, which is `correct` in Python. To go on from an "
        'edit and hide the later turns, use a new id with "replaces".',
        cause=cause,
        id=id,
        session=first.session,
    )


def _supersede(
    db: Connection, user: UserRow, write: Write, replaced: str, kept: Sequence[int]
) -> list[int]:
    session_hash = user.hash(write.session)
    first = messages.rows_by_id(db, user, [replaced]).get(replaced)
    if first is None or first.session_hash != session_hash:
        raise NotFound(f"replaces: this session has no message {replaced!r}. Nothing was stored.")
    since = SortKey(first.sort_time, first.sequence)
    tail = and_(
        messages.in_session(user, session_hash),
        since <= messages.SORT_KEY,
        ~_c.superseded,
        _c.sequence.not_in(kept),
    )
    spared = write.hides_to < messages.SORT_KEY
    removals.add(db, and_(tail, ~spared), erases=False)
    marking = schema.messages.update().where(tail).values(superseded=True)
    current = db.execute(marking.where(~_c.interrupted).values(findable=spared)).rowcount
    db.execute(marking)
    sessions.grow(db, user, session_hash, messages=0, current=-current)
    removals.rewrite_history(db, user, session_hash, since)
    erasure.note(db, user, wipes=False)
    return removals.step(db, user)


def _insert(db: Connection, user: UserRow, write: Write, new: _Rows) -> list[Passage]:
    session, session_hash, rows = write.session, user.hash(write.session), [row for _, row in new]
    if not sessions.state(db, user, session):
        sessions.create(db, user, session)
    latest = _set_sort_times(db, user, write, rows)
    for row, sequence in zip(rows, users.take_keys(db, user.number, len(rows)), strict=True):
        row["sequence"] = sequence
    messages.insert(db, rows, [slots.pack(each.id, session, each.body.json) for each, _ in new])
    current = sum(each.message.current for each, _ in new)
    sessions.grow(db, user, session_hash, messages=len(new), current=current)

    sort_keys = [SortKey(row["sort_time"], row["sequence"]) for row in rows]
    if min(sort_keys).time < latest:
        removals.rewrite_history(db, user, session_hash, min(sort_keys))
    cut = [
        Cut(each.id, session, each.message, sort_key, row["timestamp"], each.drafts)
        for (each, row), sort_key in zip(new, sort_keys, strict=True)
        if each.drafts
    ]
    added = add_passages(db, user, sorted(cut, key=lambda each: each.sort_key), write.dimension)
    queue = Queue.LIVE if len(added) <= _MAX_LIVE_PASSAGES else Queue.BULK
    backlog.add(db, user, [each.sort_key.sequence for each in cut], queue)
    uncut = [row["sequence"] for each, row in new if each.drafts is None]
    backlog.add(db, user, uncut, Queue.UNCUT)
    return added


def _set_sort_times(db: Connection, user: UserRow, write: Write, rows: list[dict[str, Any]]) -> int:
    """A message sorts by its timestamp, unless a wrong clock would put it before an earlier turn.

    Returns the latest sort time that the session had before.
    """

    def last(until: int) -> Sequence[int]:
        where = {"number": user.number, "session": user.hash(write.session), "until": until}
        return db.execute(_LAST, where).first() or [messages.START.time] * 2

    horizon = write.now + _CLOCK_TOLERANCE
    before, newest = last(messages.END.time)
    # A message from before the newest one that is rightly dated is history, and sorts as such.
    since = (newest if newest <= horizon else last(horizon)[1]) - _CLOCK_TOLERANCE
    latest = before
    for row in rows:
        row["sort_time"] = row["timestamp"]
        follows_wrong_clock = before > horizon and since <= row["timestamp"] <= horizon
        if row["utc_offset"] is None:
            row["sort_time"] = max(row["timestamp"], latest)
        elif follows_wrong_clock:
            row["sort_time"] = before
        latest = max(latest, row["sort_time"])
    return before
