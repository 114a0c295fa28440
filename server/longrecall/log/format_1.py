"""Converts a log of format 1, in which text and ids stood in ordinary rows."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, text

from longrecall.log import (
    backlog,
    erasure,
    messages,
    meta,
    passages,
    schema,
    sessions,
    slots,
    summaries,
    tombstones,
    users,
)
from longrecall.log.dialects import last_number, set_last_number
from longrecall.log.messages import Body
from longrecall.log.schema import Queue, first_key
from longrecall.log.users import UserRow
from longrecall.messages import SortKey
from longrecall.text.passages import Passage

TABLES = (
    *("facts", "users", "sessions", "messages", "passages", "vectors", "words", "speakers"),
    *("backlog", "summaries", "forgotten", "erasures", "keys"),
)
_ROWS_A_PAGE = 1000
_UNREAD_PARTS = ("input_text", "output_text", "document", "search_result")
"""Format 1 made no passages of the text in these types of part."""


class Conversion:
    """Reads the old tables, whose names may have a prefix, and fills the empty new ones."""

    def __init__(self, source: Connection, target: Connection, prefix: str = "") -> None:
        self._source, self._target = source, target
        self._names = {name: prefix + name for name in TABLES}
        self._meta: dict[str, str] = dict(self._rows("SELECT name, value FROM {facts}"))
        # With no vector to tell it by, a passage moves to a larger slot when it is embedded.
        sizes = self._rows("SELECT length(vector) / 2 FROM {vectors} LIMIT 1")
        self._dimension: int = sizes[0][0] if sizes else 0
        self.total = int(self._rows("SELECT sum(messages + passages) FROM {users}")[0][0] or 0)

    def steps(self) -> Iterator[int]:
        """Yields how many more of `total` are done. The caller may commit in between."""
        target = self._target
        for name in "identity", "model", "fingerprint", "session_ttl":
            meta.put(target, name, self._meta.get(name))
        meta.put(target, "changing_model", self._meta.get("recutting_after"))
        for old in self._rows("SELECT * FROM {users} ORDER BY owner"):
            kept = {name: getattr(old, name) for name in ("revision", "last_key", "messages")}
            user = users.create(target, old.id, number=old.owner, text_version=1, **kept)
            self._sessions(user)
            uncut: set[int] = set()
            yield from self._messages(user, uncut)
            yield from self._passages(user, uncut)
            self._work_to_do(user, uncut)
        # The index may still hold the points of an erased user, so their number stays taken.
        last = last_number(self._source, self._names["users"], "owner")
        set_last_number(target, "users", "number", last)
        for key in self._rows("SELECT * FROM {keys}"):
            row = key._asdict()
            row["user_number"] = users.find_or_create(target, row.pop("user")).number
            target.execute(schema.keys.insert(), row)
        for user_id, wipes in self._rows('SELECT DISTINCT "user", wipes FROM {erasures}'):
            if user_id:
                erasure.note(target, users.find(target, user_id) or UserRow(user_id), wipes=wipes)

    def _sessions(self, user: UserRow) -> None:
        for old in self._rows("SELECT * FROM {sessions} WHERE owner = :user", user):
            names = "messages", "current", "used", "ttl", "expires"
            kept = {name: getattr(old, name) for name in names}
            sessions.create(self._target, user, old.id, history_version=old.edition, **kept)
        for old in self._rows("SELECT * FROM {summaries} WHERE owner = :user", user):
            sort_key = SortKey(old.timestamp, old.arrival)
            stored = summaries.Stored(old.recipe, sort_key, _summary(_decoded(old.text)))
            summaries.insert(self._target, user, old.session, stored)
        deleted = self._rows("SELECT gist FROM {forgotten} WHERE owner = :user", user)
        hashes = [user.hash(row.gist) for row in deleted]
        tombstones.add(self._target, user, [(each, each, None) for each in hashes])

    def _messages(self, user: UserRow, uncut: set[int]) -> Iterator[int]:
        """Adds to `uncut` the messages that must be cut into passages anew."""
        uncut_after = int(self._meta.get("recutting_after", 2**63))
        for page in self._pages(user, "{messages}", "arrival", size="length(body)"):
            rows = [
                messages.hashes_of(user, m.session, m.id, Body.of(json.loads(m.body)), m.gist)
                | {"sequence": m.arrival, "sort_time": m.timestamp, "timestamp": m.timestamp}
                | {"utc_offset": m.utc_offset, "role": m.role}
                | {"superseded": bool(m.superseded), "interrupted": bool(m.interrupted)}
                for m in page
            ]
            messages.insert(self._target, rows, [slots.pack(m.id, m.session, m.body) for m in page])
            anew = [m.arrival for m in page if m.arrival > uncut_after or _has_unread_text(m.body)]
            backlog.add(self._target, user, anew, Queue.UNCUT)
            uncut.update(anew)
            yield len(page)

    def _passages(self, user: UserRow, uncut: set[int]) -> Iterator[int]:
        joined = "{passages} LEFT JOIN {vectors} ON passage = id"
        for page in self._pages(user, joined, "id", size="length(tags)"):
            kept = [_passage(old) for old in page if old.arrival not in uncut]
            passages.insert(self._target, user, kept, self._dimension)
            yield len(page)

    def _work_to_do(self, user: UserRow, uncut: set[int]) -> None:
        for page in self._pages(user, "{backlog}", "arrival"):
            kept = [row for row in page if row.arrival not in uncut]
            for queue in Queue:
                waiting = [row.arrival for row in kept if row.lane == queue]
                backlog.add(self._target, user, waiting, queue)

    def _pages(
        self, user: UserRow, table: str, key: str, size: str = "0"
    ) -> Iterator[Sequence[Row[Any]]]:
        after, last = first_key(user.number), first_key(user.number + 1) - 1
        rest = f"FROM {table} WHERE {key} > :after AND {key} <= :last ORDER BY {key}"
        sizes = f"SELECT {key}, {size} AS size {rest} LIMIT {_ROWS_A_PAGE}"
        while page := slots.first_page(self._rows(sizes, after=after, last=last)):
            yield self._rows(f"SELECT * {rest}", after=after, last=page[-1][0])
            after = page[-1][0]

    def _rows(self, query: str, user: UserRow | None = None, **values: int) -> Sequence[Any]:
        statement = text(query.format_map(self._names))
        return self._source.execute(statement, values | {"user": user and user.number}).all()


def _has_unread_text(body: str | bytes) -> bool:
    content = json.loads(body).get("content")
    return isinstance(content, list) and any(part.get("type") in _UNREAD_PARTS for part in content)


def _passage(old: Row[Any]) -> Passage:
    position = passages.position_of(old.role, SortKey(old.timestamp, old.arrival), old.id)
    name = None if old.name is None else _decoded(old.name)
    return Passage(
        *(old.id, old.arrival, old.message, old.session, position, None, old.role, name),
        *(old.timestamp, old.tags, _decoded(old.text), bool(old.excerpt), old.words, old.traits),
        old.vector,
    )


def _summary(stored: str) -> str:
    """Each sentence of a summary now has its timestamp apart from its sort key."""
    if not stored:
        return stored
    written, written_to, notes, count = json.loads(stored)
    notes = [[sort_key, sort_key[0], *rest] for sort_key, *rest in notes]
    return json.dumps([written, written_to, notes, count], ensure_ascii=False)


def _decoded(value: str | bytes) -> str:
    """On PostgreSQL, text was stored as bytes."""
    return value if isinstance(value, str) else value.decode()
