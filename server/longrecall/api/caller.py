"""Runs a request's blocking calls in its user's share of a thread pool, rechecking its key."""

import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from fastapi import Request

from longrecall.api.pools import ThreadPool
from longrecall.api.service import Service
from longrecall.errors import Unauthorized
from longrecall.memory import Memory

P = ParamSpec("P")
T = TypeVar("T")

_FRESH_SECONDS = 0.002


class Caller:
    def __init__(self, service: Service, user: str, secret: str | None = None) -> None:
        """`secret` is None for the admin key, which cannot be revoked."""
        self.service, self.user, self._secret = service, user, secret
        self._fresh_until = time.monotonic() + _FRESH_SECONDS

    @property
    def memory(self) -> Memory:
        return self.service.memory

    def check_key(self) -> None:
        """Raises if the key was revoked. It reads the log, so call it in a thread."""
        if self._secret and not self.memory.keys.find(self._secret):
            raise Unauthorized("This key was revoked during the call. Ask for a new one.")

    async def run(
        self, pool: ThreadPool, call: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def call_with_key() -> T:
            # A key may be revoked during any wait, so only an immediate first call skips this.
            if time.monotonic() > self._fresh_until:
                self.check_key()
            self._fresh_until = 0
            return call(*args, **kwargs)

        return await pool.run(self.user, call_with_key)

    async def find(self, call: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.run(self.service.pools.find, call, *args, **kwargs)

    async def read(self, call: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.run(self.service.pools.read, call, *args, **kwargs)

    async def write(self, call: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.run(self.service.pools.write, call, *args, **kwargs)


def caller_of(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller
