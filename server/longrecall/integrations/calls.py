"""Calls one user's memory in one way, whether its verbs block or are awaited."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from longrecall import limits
from longrecall.client import AsyncClient
from longrecall.errors import SetupError
from longrecall.fields import Id, checked
from longrecall.interface import MemoryVerbs
from longrecall.messages import StoredMessage

P = ParamSpec("P")
T = TypeVar("T")

AnyMemory = MemoryVerbs | AsyncClient

_FIRST_PAGE = 100


class UserMemory:
    def __init__(self, memory: AnyMemory, user: str, *, blocking: bool = False) -> None:
        """With `blocking`, no call needs an event loop, and `run_blocking` can run it."""
        if blocking and isinstance(memory, AsyncClient):
            raise SetupError(
                "An AsyncClient cannot serve a call that blocks. Use Client, or await the agent."
            )
        self.verbs = cast(MemoryVerbs, memory)
        self.user: str = checked(Id, user, "user")
        self._blocking = blocking

    async def call(
        self, verb: Callable[Concatenate[str, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        call = partial(verb, self.user, *args, **kwargs)
        if isinstance(self.verbs, AsyncClient):
            return await cast(Coroutine[Any, Any, T], call())
        return call() if self._blocking else await asyncio.to_thread(call)

    async def messages(self, session: str, back_to: str | None = None) -> list[StoredMessage]:
        """Returns those that still belong to the conversation, oldest first.

        It reads from the end, and stops at the page in which an id starts with `back_to`.
        """
        found: list[StoredMessage] = []
        limit, before = _FIRST_PAGE if back_to else limits.PAGE, None
        while True:
            read = self.verbs.messages
            page = await self.call(read, session, limit=limit, before=before, last=not before)
            current = [message for message in page.messages if message.current]
            found[:0], limit, before = current, limits.PAGE, page.previous
            if not before or (back_to and any(each.id.startswith(back_to) for each in current)):
                return found


def run_blocking(steps: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never suspends. Unlike `asyncio.run`, it works in a notebook too."""
    try:
        steps.send(None)
    except StopIteration as done:
        return cast(T, done.value)
    raise RuntimeError("A blocking call was suspended.")
