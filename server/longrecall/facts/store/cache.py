"""Keeps the facts of recently active users in memory, as the columns that a recall needs."""

import threading
from collections import OrderedDict, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from longrecall.facts.chosen import ChosenFact
from longrecall.facts.columns import Described, FactColumns, Mask, describe
from longrecall.facts.model import FactModel
from longrecall.facts.store.records import fact_of, passage_of
from longrecall.log import Log, facts, users
from longrecall.log.facts import FactRow
from longrecall.log.users import UserRow
from longrecall.text.features import line_tokens
from longrecall.text.passages import Passage

_MAX_FACTS_OF_A_USER = 6000
_MAX_FACTS = 24_000


@dataclass(frozen=True)
class UserFacts:
    revision: int
    rows: list[FactRow]
    """Oldest first. The columns have a row for each."""
    columns: FactColumns
    by_id: dict[int, list[int]]
    by_message: dict[str, list[int]]
    described: dict[str, Described]
    _chosen: dict[int, ChosenFact] = field(default_factory=dict)

    @cached_property
    def passages(self) -> list[Passage]:
        return [passage_of(row, number) for number, row in enumerate(self.rows)]

    def chosen(self, number: int, admitted: Mask) -> ChosenFact:
        """Its sources are those of its messages that the filters admit."""
        row = self.rows[number]
        # An extracted fact rests on all its sources, and a said one on those up to this.
        own = (n for n in self.by_id[row.id] if n <= number or row.origin == "extracted")
        key = tuple(n for n in own if n == number or admitted[n])
        if len(key) == 1 and number in self._chosen:
            return self._chosen[number]
        fact = fact_of([self.rows[n] for n in key])
        chosen = ChosenFact(fact, passage_of(row, number), line_tokens(row.text))
        return self._chosen.setdefault(number, chosen) if len(key) == 1 else chosen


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
            rows = facts.in_force(db, user, _MAX_FACTS_OF_A_USER)
        built = self._build(user.fact_revision, rows, cached.described if cached else {})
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

    def _build(self, revision: int, rows: list[FactRow], known: dict[str, Described]) -> UserFacts:
        new = {row.text: row.vector for row in rows if row.text not in known}
        vectors = np.frombuffer(b"".join(new.values()), "<f2").astype(np.float32)
        known = known | dict(zip(new, describe(self.model, list(new), vectors), strict=True))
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
        return UserFacts(revision, rows, columns, dict(by_id), dict(by_message), described)
