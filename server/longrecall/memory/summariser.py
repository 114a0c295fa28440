"""Brings a session's summary up to where its window starts, from the summaries in the log."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from sqlalchemy import Connection

from longrecall.context.notes import Note
from longrecall.context.plan import Plan
from longrecall.context.summary import Summary, folded, starting_point
from longrecall.errors import Unavailable
from longrecall.log import Log, messages, sessions, summaries
from longrecall.log.summaries import JOB, Stored
from longrecall.log.users import UserRow
from longrecall.messages import SortKey

# Taking notes on fewer messages than this again is quicker than a durable write.
_WORTH_STORING = 8


class Series(NamedTuple):
    """Summaries of one series can be folded into each other."""

    budget: int
    tools: bool
    """Tool results may hold strangers' text, so `roles` must name them, as for recall."""

    @classmethod
    def of(cls, recipe: str) -> Self:
        budget, tools = recipe.split("/")[-2:]
        return cls(int(budget), tools == "tools")

    def recipe(self, kind: str) -> str:
        return f"{kind}/{self.budget}/{'tools' if self.tools else 'talk'}"

    @property
    def roles(self) -> tuple[str, ...]:
        return ("user", "assistant", "tool") if self.tools else ("user", "assistant")


@dataclass
class Shelf:
    """One session's summaries of one series, as they were at one history_version of its history."""

    owner: UserRow
    session: str
    history_version: int
    series: Series
    rows: Sequence[Stored]
    new: list[Stored] = field(default_factory=list)

    @classmethod
    def read(
        cls, db: Connection, owner: UserRow, session: str, history_version: int, series: Series
    ) -> Self:
        rows = [
            r for r in summaries.of_session(db, owner, session) if Series.of(r.recipe) == series
        ]
        return cls(owner, session, history_version, series, rows)

    def latest(self, kind: str) -> Stored | None:
        return next((row for row in self.rows if row.recipe == self.series.recipe(kind)), None)

    def summaries(self) -> list[Summary]:
        return [_loaded(row) for row in self.rows if row.text]

    def put(self, kind: str, summary: Summary) -> None:
        fields = [summary.written, summary.written_to, summary.notes, summary.messages]
        text = json.dumps(fields, ensure_ascii=False)
        self.new.append(Stored(self.series.recipe(kind), summary.sort_key, text))

    def is_current(self, db: Connection) -> bool:
        state = sessions.state(db, self.owner, self.session)
        return state is not None and state.history_version == self.history_version

    def save(self, log: Log) -> None:
        """Stores what was put, unless a message that it may cover has been deleted meanwhile."""
        # On a full disk the summary is still right, and is only made again next time.
        if self.new:
            with suppress(Unavailable), log.write(self.owner.id) as db:
                for row in self.new if self.is_current(db) else ():
                    summaries.store(db, self.owner, self.session, row)


def last_fold(shelf: Shelf, plan: Plan) -> Summary | None:
    row = shelf.latest(_kind(plan)) if plan.fold_at else None
    return _loaded(row) if row else None


def summarise(
    db: Connection, shelf: Shelf, plan: Plan, before: SortKey, may_order: bool
) -> Summary:
    """Covers every message ahead of a place. What is worth keeping is put on the shelf."""
    start, fold = starting_point(shelf.summaries(), before), last_fold(shelf, plan)
    gap = messages.between(
        db, shelf.owner, shelf.session, start.sort_key, before, shelf.series.roles
    )
    summary = folded(start, gap, shelf.series.budget)
    if not summary.messages and not summary.written:
        return summary

    order = shelf.latest(JOB)
    if (
        may_order
        and max(summary.written_to, order.sort_key if order else messages.START) < summary.sort_key
    ):
        shelf.new.append(Stored(shelf.series.recipe(JOB), summary.sort_key))

    if fold and fold.sort_key == summary.sort_key:
        # The model's newer words would cost the prompt cache, so they wait for the next fold.
        if fold.written_to == summary.written_to or (plan.layout == "cache" and fold.written):
            return fold
        shelf.put(_kind(plan), summary)
    elif plan.fold_at or summary.messages - start.messages >= _WORTH_STORING:
        shelf.put(_kind(plan), summary)
    return summary


def _kind(plan: Plan) -> str:
    """Windows that fold by other triggers fold at other places."""
    if plan.fold_at is None:
        return "notes"
    return f"fold {plan.recent} {plan.fold_at} {plan.fold_tokens} {plan.recall_budget}"


def _loaded(row: Stored) -> Summary:
    written, written_to, notes, count = json.loads(row.text)
    notes = [Note(SortKey(*place), *rest) for place, *rest in notes]
    return Summary(row.sort_key, written, SortKey(*written_to), notes, count)
