"""Shares a limited resource, such as threads, fairly among users."""

import asyncio
from collections import Counter
from typing import NamedTuple


class _Waiter(NamedTuple):
    user: str
    amount: int
    granted: asyncio.Future[None]


class Quota:
    """At most `total` is held at once, and `share` by one user, whose calls keep their order."""

    def __init__(self, total: int, share: int) -> None:
        self._free, self._share = total, share
        self._held = Counter[str]()
        self._waiters: list[_Waiter] = []

    async def take(self, user: str, amount: int = 1) -> None:
        """Waits for the amount, which must then be given back."""
        waiter = _Waiter(user, amount, asyncio.get_running_loop().create_future())
        self._waiters.append(waiter)
        self._grant()
        try:
            await waiter.granted
        except asyncio.CancelledError:
            self.give(user, 0 if waiter.granted.cancelled() else amount)
            raise

    def give(self, user: str, amount: int = 1) -> None:
        self._free += amount
        self._held[user] -= amount
        if not self._held[user]:
            del self._held[user]
        self._grant()

    def _grant(self) -> None:
        waiters, self._waiters, passed_over = self._waiters, [], set()
        for waiter in waiters:
            user, amount, granted = waiter
            if granted.cancelled():
                continue
            if user in passed_over or amount > min(self._free, self._share - self._held[user]):
                passed_over.add(user)
                self._waiters.append(waiter)
            else:
                self._free -= amount
                self._held[user] += amount
                granted.set_result(None)
