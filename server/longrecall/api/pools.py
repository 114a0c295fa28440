"""Thread pools of which no user can take more than a share."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

from longrecall.api.quotas import Quota
from longrecall_embeddings import usable_cores

T = TypeVar("T")

_SLOW_SECONDS = 0.05


class ThreadPool:
    """Runs at most `width` quick calls at once, since more would only contend for the GIL.

    A call that turns out slow keeps its thread, but no longer counts towards the width.
    """

    def __init__(self, name: str, *, threads: int, share: int, width: int) -> None:
        self._executor = ThreadPoolExecutor(threads, name)
        self._threads = Quota(threads, share)
        self._width = asyncio.Semaphore(width)

    async def run(self, user: str, call: Callable[[], T]) -> T:
        loop = asyncio.get_running_loop()
        with ExitStack() as held:
            await self._threads.take(user)
            held.callback(self._threads.give, user)
            await self._width.acquire()
            quick = held.enter_context(ExitStack())
            quick.callback(self._width.release)
            quick.callback(loop.call_later(_SLOW_SECONDS, quick.close).cancel)
            return await loop.run_in_executor(self._executor, call)


class Pools:
    """Has a thread pool for each kind of call, so that imports do not hold up recalls."""

    def __init__(self, *, remote_stores: bool) -> None:
        cores = min(max(usable_cores(), 2), 4)
        # A call to a remote store mostly waits. In one process it only computes.
        share, width = (8, 16) if remote_stores else (cores, cores)
        self.keys = ThreadPool("keys", threads=16, share=share, width=16)
        self.find = ThreadPool("find", threads=64, share=share, width=width)
        self.read = ThreadPool("read", threads=64, share=share, width=16)
        self.write = ThreadPool("write", threads=64, share=share, width=16)
        self.embed = ThreadPool("embed", threads=64, share=8, width=64)
        self.llm = ThreadPool("llm", threads=128, share=32, width=128)
        self.bodies = ThreadPool("bodies", threads=8, share=1, width=2)
        self.imports = ThreadPool("imports", threads=8, share=1, width=8)
