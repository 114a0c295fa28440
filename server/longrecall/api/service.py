"""What the routes share: the memory, once it is open, and the threads that call it."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from fastapi import Request, Response
from pydantic import BaseModel

from longrecall.errors import Unavailable
from longrecall.folder import DataFolder
from longrecall.memory import Memory
from longrecall.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")

_START_SECONDS = 30


class Lane:
    """Threads for one kind of call, so that a crowd of slow calls cannot hold up another kind."""

    def __init__(self, name: str, threads: int) -> None:
        self._threads = ThreadPoolExecutor(threads, name)

    async def __call__(self, call: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._threads, partial(call, *args, **kwargs))


class Service:
    def __init__(self, settings: Settings, opening: Future[Memory]) -> None:
        self._opening = opening
        self._admin_key = ""
        # In one process a recall only computes, and more threads than cores fight over the GIL.
        remote = settings.database_url or settings.qdrant_url
        self.find = Lane("find", 16 if remote else min(max(os.cpu_count() or 1, 2), 4))
        self.read = Lane("read", 16)
        self.write = Lane("write", 16)
        self.wait = Lane("wait", 64)
        """For calls that wait on a model."""

    @property
    def is_open(self) -> bool:
        return self._opening.done() and not self._opening.exception()

    @property
    def memory(self) -> Memory:
        if not self.is_open:
            raise Unavailable("The server is starting. Try again shortly.")
        return self._opening.result()

    @property
    def admin_key(self) -> str:
        if not self._admin_key:
            settings = self.memory.settings
            given = settings.api_key and settings.api_key.get_secret_value()
            self._admin_key = given or DataFolder(settings.data).ensure_admin_key()
        return self._admin_key

    async def started(self) -> None:
        """A call that comes while the model loads waits for it."""
        for _ in range(_START_SECONDS * 20):
            if self._opening.done():
                return
            await asyncio.sleep(0.05)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def answer(result: BaseModel, status: int = 200) -> Response:
    """Messages come back with the fields that they were sent with, and no others."""
    return Response(result.model_dump_json(exclude_unset=True), status, None, "application/json")
