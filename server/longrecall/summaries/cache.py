"""A session's stored summaries, from which a new one can go on."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from sqlalchemy import Connection

from longrecall.log import Log, sessions, summaries
from longrecall.log.summaries import Stored
from longrecall.log.users import UserRow
from longrecall.messages import SortKey
from longrecall.summaries.extractive import Sentence
from longrecall.summaries.summary import Summary

EXTRACTIVE, WRITTEN = "notes", "model"
"""Two kinds of summary, by the names that the log stores."""


class SummaryKey(NamedTuple):
    """How a summary was made. The log stores it as text, and calls that its recipe."""

    kind: str
    budget: int
    tools: bool
    """Whether it covers tool results, which may hold strangers' text."""

    @classmethod
    def parse(cls, recipe: str) -> Self:
        kind, budget, tools = recipe.split("/")
        return cls(kind, int(budget), tools == "tools")

    def recipe(self, kind: str | None = None) -> str:
        return f"{kind or self.kind}/{self.budget}/{'tools' if self.tools else 'talk'}"

    @property
    def roles(self) -> tuple[str, ...]:
        return ("user", "assistant", "tool") if self.tools else ("user", "assistant")


@dataclass
class SummaryCache:
    """The summaries with one budget and one set of roles, as of one version of the history."""

    user: UserRow
    session: str
    history_version: int
    key: SummaryKey
    rows: Sequence[Stored]
    new: list[Stored] = field(default_factory=list)

    @classmethod
    def read(
        cls, db: Connection, user: UserRow, session: str, history_version: int, key: SummaryKey
    ) -> Self:
        stored = summaries.of_session(db, user, session)
        rows = [row for row in stored if SummaryKey.parse(row.recipe)[1:] == key[1:]]
        return cls(user, session, history_version, key, rows)

    def latest(self, kind: str | None = None) -> Stored | None:
        return next((row for row in self.rows if row.recipe == self.key.recipe(kind)), None)

    def last_fold(self) -> Summary | None:
        """Returns the summary that the "hybrid" strategy made at its last fold."""
        row = self.latest() if self.key.kind != EXTRACTIVE else None
        return _loaded(row) if row else None

    def summaries(self) -> list[Summary]:
        return [_loaded(row) for row in self.rows if row.text]

    def put(self, summary: Summary, kind: str | None = None) -> None:
        fields = [summary.written, summary.written_to, summary.sentences, summary.messages]
        text = json.dumps(fields, ensure_ascii=False)
        self.new.append(Stored(self.key.recipe(kind), summary.sort_key, text))

    def is_current(self, db: Connection) -> bool:
        state = sessions.state(db, self.user, self.session)
        return state is not None and state.history_version == self.history_version

    def save(self, log: Log) -> None:
        """Stores what was put, unless a message that it may cover has been deleted meanwhile."""
        with log.write(self.user.id) as db:
            for row in self.new if self.is_current(db) else ():
                summaries.store(db, self.user, self.session, row)


def _loaded(row: Stored) -> Summary:
    written, written_to, sentences, count = json.loads(row.text)
    sentences = [Sentence(SortKey(*sort_key), *rest) for sort_key, *rest in sentences]
    return Summary(row.sort_key, written, SortKey(*written_to), sentences, count)
