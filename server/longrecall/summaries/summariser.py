"""Summarises a session up to where its window starts, going on from the summaries in the log."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from longrecall.errors import Unavailable
from longrecall.jobs.priority import PriorityGate
from longrecall.log import Log, messages
from longrecall.log.summaries import JOB, Stored
from longrecall.log.users import UserRow
from longrecall.messages import SortKey
from longrecall.prompt.strategies import StrategyConfig
from longrecall.requests import RecallRequest
from longrecall.store.locks import UserLocks
from longrecall.summaries.cache import EXTRACTIVE, SummaryCache, SummaryKey
from longrecall.summaries.summary import Summary, extended, starting_point
from longrecall.summaries.worker import SummaryWorker

# Summarising fewer messages than this again is quicker than a durable write.
_MIN_MESSAGES_TO_STORE = 8


@dataclass
class Summariser:
    log: Log
    worker: SummaryWorker | None
    priority: PriorityGate
    lock: UserLocks = field(default_factory=UserLocks)

    @contextmanager
    def cached(
        self, user: UserRow, request: RecallRequest, config: StrategyConfig, history_version: int
    ) -> Iterator[SummaryCache]:
        """Reads the cache, and saves it afterwards. Recalls that come together share the work."""
        # Windows that fold by other triggers fold at other messages, so each has its own kind.
        fold = f"fold {config.recent} {config.fold_at} {config.fold_tokens} {config.recall_budget}"
        kind = fold if config.fold_at else EXTRACTIVE
        key = SummaryKey(kind, config.summary_budget, "tool" in request.roles)
        with self.lock(user.id):
            with self.log.read() as db:
                cache = SummaryCache.read(db, user, str(request.session), history_version, key)
            yield cache
            if cache.new:
                # On a full disk the summary is still right, and is only made again next time.
                with suppress(Unavailable):
                    cache.save(self.log)
                if self.worker:
                    self.worker.wake()

    def summarise(
        self, cache: SummaryCache, before: SortKey, *, may_use_model: bool, stable: bool
    ) -> Summary:
        """Covers every message before the sort key, and puts the result in the cache if it pays.

        With `stable` it stays the same between two folds, for the sake of prompt caches.
        """
        start, key = starting_point(cache.summaries(), before), cache.key
        with self.log.read() as db:
            gap = messages.between(db, cache.user, cache.session, start.sort_key, before, key.roles)
            summary = extended(start, gap, key.budget, self.priority.give_way)
        if not summary.messages and not summary.written:
            return summary

        job = cache.latest(JOB)
        written_or_queued = max(summary.written_to, job.sort_key if job else messages.START)
        if may_use_model and self.worker and written_or_queued < summary.sort_key:
            cache.new.append(Stored(key.recipe(JOB), summary.sort_key))

        fold = cache.last_fold()
        same_fold = fold is not None and fold.sort_key == summary.sort_key
        if (
            fold
            and same_fold
            and (fold.written_to == summary.written_to or (stable and fold.written))
        ):
            return fold
        if key.kind != EXTRACTIVE or summary.messages - start.messages >= _MIN_MESSAGES_TO_STORE:
            cache.put(summary)
        return summary
