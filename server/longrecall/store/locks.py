"""A lock for each user, so that nobody waits for another user's work."""

import threading
from weakref import WeakValueDictionary


class UserLocks:
    def __init__(self) -> None:
        self._locks = WeakValueDictionary[str, threading.RLock]()
        self._guard = threading.Lock()

    def __call__(self, user: str) -> "threading.RLock":
        with self._guard:
            return self._locks.setdefault(user, threading.RLock())
