"""Embeds the backlog in the background, a few passages of one user at a time."""

import itertools
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from longrecall.errors import Unavailable, without_text
from longrecall.jobs.priority import PriorityGate
from longrecall.jobs.runner import Job
from longrecall.log import Log, backlog, passages, users
from longrecall.log.schema import Queue
from longrecall.log.users import UserRow
from longrecall.store.committer import Committer
from longrecall.text.passages import Change, Passage
from longrecall_embeddings import Encoder, usable_cores

logger = logging.getLogger(__name__)

_THREADS = min(usable_cores(), 8)
_PASSAGES_A_TURN = 16 * _THREADS


class Embedder(Job):
    def __init__(
        self, log: Log, committer: Committer, encoder: Encoder, priority: PriorityGate
    ) -> None:
        super().__init__()
        self._log = log
        self._committer = committer
        self._encoder = encoder
        self._priority = priority
        self._queues = itertools.cycle([Queue.LIVE, Queue.BULK])
        self._last_served = dict.fromkeys(Queue, 0)
        self._progress = threading.Condition()
        self._threads = ThreadPoolExecutor(_THREADS, "Embedding")

    def finish(self) -> None:
        self._threads.shutdown()

    def wait_for(self, sequences: Sequence[int]) -> None:
        """Blocks until the model has embedded these messages, or has failed on them."""
        with self._progress:
            while self._any_waiting(sequences):
                if self.stopping.is_set():
                    raise Unavailable(
                        "The messages are stored, and are embedded after the restart."
                    )
                # Another replica does not announce its progress, so this looks again now and then.
                self._progress.wait(0.25)

    def _any_waiting(self, sequences: Sequence[int]) -> bool:
        with self._log.read() as db:
            return backlog.any_waiting(db, sequences)

    def step(self) -> bool:
        """The queues take turns, and in each the users do, so that no load starves another."""
        return any(self._serve(next(self._queues)) for _ in range(2))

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
        done = self._embed_on_all_cores(todo)
        with self._committer.transaction(user.id) as transaction:
            db = transaction.db
            if transaction.user.number == user.number:
                saved = passages.save_vectors(db, user, [p for p in done if p.vector is not None])
                backlog.remove_finished(db, user, sequences)
                backlog.move(db, [p.sequence for p in done if p.vector is None], Queue.FAILED)
                transaction.change = Change(saved) if saved else None
        with self._progress:
            self._progress.notify_all()

    def _embed_on_all_cores(self, todo: Sequence[Passage]) -> list[Passage]:
        # The longest go first, so that the threads finish together.
        todo, size = sorted(todo, key=lambda p: -len(p.text)), self._encoder.batch_size
        batches = iter([todo[start : start + size] for start in range(0, len(todo), size)])

        def drain(thread: int) -> list[Passage]:
            done: list[Passage] = []
            # The second thread leaves its core to callers while there are any.
            while (thread != 1 or self._priority.quiet) and (batch := next(batches, None)):
                done += self._embed(batch)
            return done

        return [passage for done in self._threads.map(drain, range(_THREADS)) for passage in done]

    def _embed(self, batch: Sequence[Passage]) -> list[Passage]:
        """Returns the passages with their vectors. One that the model fails on gets none."""
        self._priority.give_way()
        try:
            vectors = self._encoder.encode_passages([p.text for p in batch])
        except Exception as error:  # noqa: BLE001 (the runtimes' errors have no common class)
            if len(batch) > 1:
                return [done for passage in batch for done in self._embed([passage])]
            logger.warning("The model failed on passage %d: %s", batch[0].id, without_text(error))
            return list(batch)
        halves = vectors.astype("<f2")
        return [p._replace(vector=v.tobytes()) for p, v in zip(batch, halves, strict=True)]
