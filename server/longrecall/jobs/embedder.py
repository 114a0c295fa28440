"""Embeds the backlog and finds its facts, a few passages of one user at a time."""

import itertools
import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np

from longrecall.errors import Unavailable
from longrecall.facts.finder import FoundFact, find_facts
from longrecall.facts.situation import Situation
from longrecall.facts.store import said
from longrecall.facts.store.cache import FactCache
from longrecall.jobs.priority import PriorityGate
from longrecall.jobs.runner import Failure, Job
from longrecall.log import Log, backlog, messages, passages, users
from longrecall.log.schema import Queue
from longrecall.log.users import UserRow
from longrecall.messages import Entry
from longrecall.store.committer import Committer
from longrecall.text.passages import Change, Passage
from longrecall_embeddings import Encoder, Vectors, usable_cores

T = TypeVar("T")
R = TypeVar("R")

logger = logging.getLogger(__name__)

_THREADS = min(usable_cores(), 8)
_PASSAGES_A_TURN = 16 * _THREADS
_MAX_WAIT_SECONDS = 1
_HEAD_START_SECONDS = 0.01


class Embedder(Job):
    def __init__(
        self,
        log: Log,
        committer: Committer,
        encoder: Encoder,
        facts: FactCache,
        priority: PriorityGate,
    ) -> None:
        super().__init__()
        self._log = log
        self._committer = committer
        self._encoder = encoder
        self._facts = facts
        self._priority = priority
        self._queues = itertools.cycle([Queue.LIVE, Queue.BULK])
        self._last_served = dict.fromkeys(Queue, 0)
        self._progress = threading.Condition()
        self._busy, self._awaited = False, threading.Event()
        self._recalling: list[int] = []
        """The numbers of the users whose recalls are waiting for their latest messages."""
        self._threads = ThreadPoolExecutor(_THREADS, "Embedding")

    def finish(self) -> None:
        self._threads.shutdown()

    def wait_for(self, sequences: Sequence[int], cutter: Job) -> None:
        """Blocks until the model has embedded these messages, or has failed on them.

        Raises Unavailable if cutting or embedding cannot go on, as on a full disk.
        """
        # The cause of an earlier failure may be gone, and so may that of a single new one, such as
        # a connection that was lost in an outage.
        earlier, new = {cutter.failure, self.failure}, set[Failure]()
        self._awaited.set()
        with self._progress:
            while self._any_waiting(sequences):
                if self.stopping.is_set():
                    raise Unavailable(
                        "The messages are stored, and are embedded after the restart."
                    )
                for failure in filter(None, {cutter.failure, self.failure} - earlier):
                    new.add(failure)
                    if len(new) > 1:
                        raise Unavailable(
                            "The messages are stored, but cannot be embedded for now. "
                            + failure.cause
                        )
                # Another replica does not announce its progress, so this looks again now and then.
                self._progress.wait(0.25)

    def wait_for_latest(self, user: UserRow, session: str | None) -> UserRow:
        """Waits briefly for what the user has just said, so that a recall finds its facts.

        What they said in this session stands in the prompt anyway. Returns their row as it is then.
        """
        if not user.pending or self.failure:
            return user
        with self._log.read() as db:
            sequences = backlog.just_said(db, user, session or "")
        if sequences:
            deadline = time.monotonic() + _MAX_WAIT_SECONDS
            self._awaited.set()
            with self._progress:
                self._recalling.append(user.number)
                try:
                    # It wakes often, since another replica does not announce its progress.
                    while self._any_waiting(sequences) and time.monotonic() < deadline:
                        self._progress.wait(0.02)
                finally:
                    self._recalling.remove(user.number)
        with self._log.read() as db:
            return users.numbered(db, user.number) or UserRow(user.id)

    def _any_waiting(self, sequences: Sequence[int]) -> bool:
        with self._log.read() as db:
            return backlog.any_waiting(db, sequences)

    def step(self) -> bool:
        """The queues take turns, and in each the users do, so that no load starves another."""
        if not self._busy:
            # A recall usually follows a write at once, and is faster with the cores to itself.
            self._awaited.wait(_HEAD_START_SECONDS)
            self._priority.give_way()
        self._awaited.clear()
        self._busy = any(self._serve(next(self._queues)) for _ in range(2))
        return self._busy

    def _serve(self, queue: Queue) -> bool:
        tried: set[int] = set()
        while True:
            with self._log.read() as db:
                number = backlog.next_user(db, queue, self._last_served[queue])
                user = users.numbered(db, number) if number else None
            if number is None or number in tried:
                return False
            tried.add(number)
            self._last_served[queue] = number
            with self._log.claim(f"embed/{number}/{queue}") as claimed:
                if claimed and user:
                    self._take_turn(user, queue)
                    return True

    def _take_turn(self, user: UserRow, queue: Queue) -> None:
        limit = max(_PASSAGES_A_TURN, self._encoder.batch_size)
        with self._log.read() as db:
            sequences = backlog.newest(db, user, queue, limit)
            todo = passages.unembedded(db, sequences, limit)
            # The limit may have ended in the middle of the oldest message.
            whole = [each for each in sequences if len(todo) < limit or each > todo[-1].sequence]
            entries = list(map(messages.entry_of, messages.rows_by_sequence(db, whole, "user")))
            spoken = [(entry, *said.read_situation(db, user, entry)) for entry in entries]
        # The longest go first, so that the threads finish together.
        todo, size = sorted(todo, key=lambda p: -len(p.text)), self._encoder.batch_size
        batches = [todo[start : start + size] for start in range(0, len(todo), size)]

        def holds_up() -> bool:
            """Whether a recall waits for other work than this turn's, which then ends early."""
            waiting = self._recalling
            return bool(waiting) and not (queue == Queue.LIVE and user.number in waiting)

        done = list(itertools.chain(*self._on_all_cores(self._embed, batches, holds_up)))
        known = {p.text: np.frombuffer(p.vector, "<f2") for p in done if p.vector}
        found = self._on_all_cores(partial(self._find_facts, known), spoken, holds_up)
        unread = {e.sort_key.sequence for e in entries} - {e.sort_key.sequence for e, _ in found}

        with self._committer.transaction(user.id) as transaction:
            db = transaction.db
            if transaction.user.number == user.number:
                saved = passages.save_vectors(db, user, [p for p in done if p.vector is not None])
                failed = {p.sequence for p in done if p.vector is None}
                failed |= {entry.sort_key.sequence for entry, facts in found if facts is None}
                backlog.move(db, list(failed), Queue.FAILED)
                finished = backlog.remove_finished(db, user, list(set(whole) - failed - unread))
                found = [each for each in found if each[0].sort_key.sequence in finished]
                said.store(db, user, [(entry, facts or []) for entry, facts in found])
                transaction.change = Change(saved) if saved else None
        if queue == Queue.LIVE:
            self._facts.refresh(user)
        with self._progress:
            self._progress.notify_all()

    def _on_all_cores(
        self, work: Callable[[T], R], items: Sequence[T], stop: Callable[[], bool]
    ) -> list[R]:
        """Returns the results in any order. If it is told to stop, it does at least one item."""
        waiting = iter(items)

        def drain(thread: int) -> list[R]:
            done: list[R] = []
            # The second thread leaves its core to callers while there are any.
            while (thread != 1 or self._priority.quiet) and (item := next(waiting, None)):
                done.append(work(item))
                if stop():
                    break
            return done

        threads = range(min(_THREADS, len(items)))
        return [result for done in self._threads.map(drain, threads) for result in done]

    def _find_facts(
        self, known: dict[str, Vectors], spoken: tuple[Entry, Situation, list[str]]
    ) -> tuple[Entry, list[FoundFact] | None]:
        """Gives None if the model fails. `known` has the vectors of this turn's texts so far."""
        entry, situation, sitting = spoken

        def embed(texts: Sequence[str]) -> Vectors:
            self._priority.give_way()
            for text in texts:
                if text not in known:
                    known[text] = self._encoder.encode_passages([text])[0]
            return np.array([known[text] for text in texts], np.float32)

        try:
            text = entry.message.own_text
            return entry, find_facts(text, self._facts.model, embed, situation, sitting)
        except Exception as error:  # noqa: BLE001 (the runtimes' errors have no common class)
            logger.warning("The model failed on a message's facts: %s", type(error).__name__)
            return entry, None

    def _embed(self, batch: Sequence[Passage]) -> list[Passage]:
        """Returns the passages with their vectors. One that the model fails on gets none."""
        self._priority.give_way()
        try:
            vectors = self._encoder.encode_passages([p.text for p in batch])
        except Exception as error:  # noqa: BLE001 (the runtimes' errors have no common class)
            if len(batch) > 1:
                return [done for passage in batch for done in self._embed([passage])]
            logger.warning("The model failed on passage %d: %s", batch[0].id, type(error).__name__)
            return list(batch)
        halves = vectors.astype("<f2")
        return [p._replace(vector=v.tobytes()) for p, v in zip(batch, halves, strict=True)]
