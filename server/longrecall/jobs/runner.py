"""Runs background jobs, each in a thread of its own.

To add one, subclass `Job` and list it in `Memory.__init__`.
"""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from longrecall.errors import LongrecallError, without_text

logger = logging.getLogger(__name__)

_SECONDS_AFTER_FAILURE = 2.0


@dataclass(frozen=True, eq=False)
class Failure:
    """One failed step. Two with the same cause are not equal."""

    cause: str

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if isinstance(error, LongrecallError):
            return cls(str(error))
        return cls(f"The server's log has the details of this {type(error).__name__}.")


class Job(ABC):
    idle_seconds = 1.0
    """How long it sleeps when it has found nothing to do, unless it is woken."""

    def __init__(self) -> None:
        self.woken, self.stopping = threading.Event(), threading.Event()
        self.failure: Failure | None = None
        """Is set from a step that fails until one succeeds."""

    @abstractmethod
    def step(self) -> bool:
        """Does a little of the work. Returns True to be called again at once."""

    def finish(self) -> None:  # noqa: B027 (most jobs have nothing to finish)
        """Is called once, after the last step."""

    def wake(self) -> None:
        self.woken.set()


class JobRunner:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = jobs
        self._threads = [
            threading.Thread(target=_run, args=[job], name=type(job).__name__, daemon=True)
            for job in jobs
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        for job in self._jobs:
            job.stopping.set()
            job.wake()
        for thread in self._threads:
            thread.join()
        for job in self._jobs:
            job.finish()


def _run(job: Job) -> None:
    while not job.stopping.is_set():
        try:
            more, job.failure = job.step(), None
            if not more:
                job.woken.wait(job.idle_seconds)
                job.woken.clear()
        except Exception as error:  # noqa: BLE001 (the work is in the log, to be tried again)
            job.failure = Failure.of(error)
            logger.warning("%s will try again: %s", type(job).__name__, without_text(error))
            job.stopping.wait(_SECONDS_AFTER_FAILURE)
