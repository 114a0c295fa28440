"""Lets work that someone is waiting for go ahead of work that can wait."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_MAX_WAIT_SECONDS = 0.03
_QUIET_SECONDS = 0.2


class PriorityGate:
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
        """Waits for urgent work to end, but only briefly, so that the caller is not starved."""
        if self._urgent:
            with self._changed:
                self._changed.wait_for(lambda: not self._urgent, _MAX_WAIT_SECONDS)
