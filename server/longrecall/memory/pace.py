"""Lets work that someone is waiting for go ahead of work that can wait."""

import logging
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from longrecall.errors import LongrecallError

logger = logging.getLogger(__name__)

_LONGEST_WAIT = 0.03
_QUIET_SECONDS = 0.2
_REST_AFTER_FAILURE = 2.0


class Pace:
    def __init__(self) -> None:
        self._urgent = 0
        self._changed = threading.Condition()
        self._quiet_from = 0.0

    @property
    def quiet(self) -> bool:
        """Whether nobody has called lately, so that every core may go to the backlog."""
        return not self._urgent and time.monotonic() > self._quiet_from

    def note_call(self) -> None:
        self._quiet_from = time.monotonic() + _QUIET_SECONDS

    @contextmanager
    def urgent(self) -> Iterator[None]:
        with self._changed:
            self._urgent += 1
        try:
            yield
        finally:
            self.note_call()
            with self._changed:
                self._urgent -= 1
                self._changed.notify_all()

    def give_way(self) -> None:
        """Waits for urgent work to end, but not for long: the caller must get its turn too."""
        if self._urgent:
            with self._changed:
                self._changed.wait_for(lambda: not self._urgent, _LONGEST_WAIT)


class Worker:
    """Calls `step` in a thread: at once while it returns True, else when woken or after `rest`."""

    def __init__(self, name: str, step: Callable[[], bool], rest: float) -> None:
        self._step, self._rest = step, rest
        self._woken, self._stopped = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopped.set()
        self.wake()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                if not self._step():
                    self._woken.wait(self._rest)
                    self._woken.clear()
            except Exception as error:  # noqa: BLE001 (the work is in the log, to be tried again)
                logger.warning("%s will try again: %s", self._thread.name, without_text(error))
                self._stopped.wait(_REST_AFTER_FAILURE)


def without_text(error: BaseException) -> str:
    """An error as it may be logged. What a library says of one can quote a user's message."""
    if isinstance(error, LongrecallError):
        return str(error)
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"
