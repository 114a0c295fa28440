"""Embeds the backlog in the background, a few passages of one user at a time."""

import itertools
import logging
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from longrecall.errors import Unavailable
from longrecall.log import Log, backlog, passages, users
from longrecall.log.backlog import Lane
from longrecall.memory.indexer import Indexer
from longrecall.memory.pace import Pace, Worker, without_text
from longrecall.passages import Change, Passage
from longrecall_embeddings import Encoder

logger = logging.getLogger(__name__)

_THREADS = min(os.cpu_count() or 1, 8)
_PASSAGES_A_TURN = 16 * _THREADS


class Embedder:
    def __init__(self, log: Log, indexer: Indexer, encoder: Encoder, pace: Pace) -> None:
        self._log = log
        self._indexer = indexer
        self._encoder = encoder
        self._pace = pace
        self._lanes = itertools.cycle([Lane.LIVE, Lane.BULK])
        self._last_served = dict.fromkeys(Lane, 0)
        self._progress = threading.Condition()
        self._stopped = False
        self._threads = ThreadPoolExecutor(_THREADS, "Embedding")
        self._worker = Worker("Embedding", self._step, rest=1.0)
        self.wake = self._worker.wake

    def start(self) -> None:
        with self._log.read() as db:
            failed = backlog.count_failed(db)
        if failed:
            with self._log.write() as db:
                backlog.retry_failed(db)
        self._worker.start()

    def stop(self) -> None:
        self._stopped = True
        self._worker.stop()
        self._threads.shutdown()

    def wait_for(self, arrivals: Sequence[int]) -> None:
        """Until the model has been through these messages."""
        with self._progress:
            while self._any_waiting(arrivals):
                if self._stopped:
                    raise Unavailable(
                        "The messages are stored, and are embedded after the restart."
                    )
                # Another replica's progress is not announced.
                self._progress.wait(0.25)

    def _any_waiting(self, arrivals: Sequence[int]) -> bool:
        with self._log.read() as db:
            return backlog.any_waiting(db, arrivals)

    def _step(self) -> bool:
        """The lanes take turns, and in each the users do, so that nobody's load starves another."""
        return any(self._serve(next(self._lanes)) for _ in range(2))

    def _serve(self, lane: Lane) -> bool:
        tried: set[int] = set()
        while True:
            with self._log.read() as db:
                number = backlog.next_owner(db, lane, self._last_served[lane])
            if number is None or number in tried:
                return False
            tried.add(number)
            self._last_served[lane] = number
            with self._log.claim(f"embed/{number}/{lane}") as claimed:
                if claimed:
                    self._take_turn(number, lane)
                    return True

    def _take_turn(self, number: int, lane: Lane) -> None:
        limit = max(_PASSAGES_A_TURN, self._encoder.batch_size)
        with self._log.read() as db:
            owner = users.numbered(db, number)
            todo = passages.unembedded(db, backlog.newest(db, number, lane, limit), limit)
        if owner is None:
            return
        done = self._embed_on_all_cores(todo)
        with self._indexer.lock(owner.id):
            with self._log.write(owner.id) as db:
                owner = users.numbered(db, number)
                saved = backlog.save(db, number, [p for p in done if p.vector is not None])
                backlog.set_aside(db, [p.arrival for p in done if p.vector is None])
            if owner and saved:
                self._indexer.publish(owner, Change(saved))
        with self._progress:
            self._progress.notify_all()

    def _embed_on_all_cores(self, todo: Sequence[Passage]) -> list[Passage]:
        # Longest first, so that the threads finish together.
        todo, size = sorted(todo, key=lambda p: -len(p.text)), self._encoder.batch_size
        batches = iter([todo[start : start + size] for start in range(0, len(todo), size)])

        def drain(thread: int) -> list[Passage]:
            done: list[Passage] = []
            # The second thread leaves its core to callers while there are any.
            while (thread != 1 or self._pace.quiet) and (batch := next(batches, None)):
                done += self._embed(batch)
            return done

        return [passage for done in self._threads.map(drain, range(_THREADS)) for passage in done]

    def _embed(self, batch: Sequence[Passage]) -> list[Passage]:
        """The passages with their vectors. One that the model fails on is left without."""
        self._pace.give_way()
        try:
            vectors = self._encoder.encode_passages([p.text for p in batch])
        except Exception as error:  # noqa: BLE001 (the runtimes' errors have no common class)
            if len(batch) > 1:
                return [done for passage in batch for done in self._embed([passage])]
            logger.warning("The model failed on passage %d: %s", batch[0].id, without_text(error))
            return list(batch)
        halves = vectors.astype("<f2")
        return [p._replace(vector=v.tobytes()) for p, v in zip(batch, halves, strict=True)]
