"""Keeps the facts of recently active users in memory, as the columns that a recall needs."""

import threading
from collections import OrderedDict, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import Connection

from longrecall.facts.chosen import ChosenFact
from longrecall.facts.columns import Described, FactColumns, Mask, describe
from longrecall.facts.model import FactModel
from longrecall.facts.store.records import fact_of, passage_of
from longrecall.log import Log, facts, users
from longrecall.log.facts import FactRow
from longrecall.log.users import UserRow
from longrecall.ranking.candidates import widen
from longrecall.text.features import line_tokens
from longrecall.text.passages import Passage

_MAX_FACTS_OF_A_USER = 6000
_MAX_FACTS_PAST_THAT = 200
_MAX_FACTS = 24_000


class _Read(NamedTuple):
    revision: int
    last_sequence: int
    rows: list[FactRow]
    outdated: dict[str, list[str]]


@dataclass(frozen=True)
class UserFacts:
    revision: int
    last_sequence: int
    """At that revision no later message had a fact, in force or not."""
    rows: list[FactRow]
    """Oldest first. The columns have a row for each."""
    columns: FactColumns
    by_id: dict[int, list[int]]
    by_message: dict[str, list[int]]
    described: dict[str, Described]
    outdated: dict[str, list[str]]
    """The sentences of each message that a person has dismissed, or reworded."""
    _chosen: dict[int, tuple[list[int], ChosenFact]] = field(default_factory=dict)

    @cached_property
    def passages(self) -> list[Passage]:
        return [passage_of(row, number) for number, row in enumerate(self.rows)]

    def chosen(self, number: int, admitted: Mask) -> ChosenFact:
        """Its sources are those of its messages that the filters admit."""
        row = self.rows[number]
        # An extracted fact rests on all its sources, and a said one on those up to this.
        own = (n for n in self.by_id[row.id] if n <= number or row.origin == "extracted")
        sources = [n for n in own if n == number or admitted[n]]
        kept = self._chosen.get(number)
        if not kept or kept[0] != sources:
            fact = fact_of([self.rows[n] for n in sources])
            chosen = ChosenFact(fact, passage_of(row, number), line_tokens(row.text))
            kept = self._chosen[number] = sources, chosen
        return kept[1]


class FactCache:
    def __init__(self, log: Log, model: FactModel) -> None:
        self._log, self.model = log, model
        self._users = OrderedDict[int, UserFacts]()
        self._lock = threading.Lock()

    def of(self, user: UserRow) -> UserFacts:
        """Returns the user's facts as of their row's `fact_revision`, or later."""
        with self._lock:
            if cached := self._users.get(user.number):
                self._users.move_to_end(user.number)
        if cached and cached.revision >= user.fact_revision:
            return cached
        with self._log.read() as db:
            read = (cached and _read_new(db, user, cached)) or _read_all(db, user)
        built = self._build(read, cached.described if cached else {})
        with self._lock:
            self._users[user.number] = built
            # Each user counts for a few facts more, which bounds the number of users too.
            while sum(len(each.rows) + 20 for each in self._users.values()) > _MAX_FACTS:
                self._users.popitem(last=False)
        return built

    def refresh(self, user: UserRow) -> None:
        """Rebuilds the columns of a user who has some, so that their next recall need not."""
        if user.number in self._users:
            with self._log.read() as db:
                latest = users.numbered(db, user.number)
            if latest:
                self.of(latest)

    def drop(self, user_number: int) -> None:
        with self._lock:
            self._users.pop(user_number, None)

    def _build(self, read: _Read, known: dict[str, Described]) -> UserFacts:
        rows = sorted(read.rows, key=attrgetter("timestamp", "sequence", "offset", "text"))
        new = {row.text: row for row in rows if row.text not in known}
        vectors = widen(b"".join(row.vector for row in new.values()))
        traits = [b"" if row.changed else row.traits for row in new.values()]
        known = known | dict(zip(new, describe(self.model, [*new], vectors, traits), strict=True))
        described = {row.text: known[row.text] for row in rows}
        columns = FactColumns.build(
            self.model,
            [described[row.text] for row in rows],
            [row.lasting for row in rows],
            [row.kind == "instruction" for row in rows],
            [row.pinned for row in rows],
        )
        by_id, by_message = defaultdict(list), defaultdict(list)
        for number, row in enumerate(rows):
            by_id[row.id].append(number)
            by_message[row.message].append(number)
        lookups = dict(by_id), dict(by_message), described, read.outdated
        return UserFacts(read.revision, read.last_sequence, rows, columns, *lookups)


def _read_all(db: Connection, user: UserRow) -> _Read:
    rows = facts.in_force(db, user, _MAX_FACTS_OF_A_USER)
    outdated = defaultdict(list)
    for row in (*facts.dismissed(db, user), *(each for each in rows if each.said)):
        outdated[row.message].append(row.said or row.text)
    return _Read(user.fact_revision, facts.last_sequence(db, user), rows, dict(outdated))


def _read_new(db: Connection, user: UserRow, cached: UserFacts) -> _Read | None:
    """Reads only the facts of newer messages, if those account for every step of the revision."""
    new = facts.said_after(db, user, cached.last_sequence)
    # The revision is read second, so that it counts every change that these rows show.
    latest = users.numbered(db, user.number)
    if (
        not latest
        or latest.fact_revision != cached.revision + len(new)
        or any(r.changed for r in new)
    ):
        return None
    if len(rows := cached.rows + new) > _MAX_FACTS_OF_A_USER + _MAX_FACTS_PAST_THAT:
        return None
    last = max((row.sequence for row in new), default=cached.last_sequence)
    return _Read(latest.fact_revision, last, rows, cached.outdated)
