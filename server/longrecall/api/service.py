"""What the routes share: the memory, once it is open, and the threads and quotas."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from fastapi import Request, Response
from pydantic import BaseModel

from longrecall import limits
from longrecall.api.pools import Pools
from longrecall.api.quotas import Quota
from longrecall.errors import Overloaded, Unavailable
from longrecall.folder import DataFolder
from longrecall.llm.upstream import Anthropic, Llm
from longrecall.memory import Memory
from longrecall.settings import Settings

STOPPING = "The server is stopping. Send this again once it is back."

_START_SECONDS = 30


class Service:
    def __init__(self, settings: Settings, opening: Future[Memory]) -> None:
        self.settings = settings
        self._opening = opening
        self._admin_key = ""
        self._in_flight = Counter[str]()
        self.stopping = False
        self.llm = Llm(settings)
        self.anthropic = Anthropic(settings)
        self.pools = Pools(remote_stores=bool(settings.database_url or settings.qdrant_url))
        self.body_bytes = Quota(8 * limits.BODY_BYTES, limits.BODY_BYTES)
        self.body_values = Quota(4 * limits.VALUES, limits.VALUES)
        self.uploads = Quota(64, 2)
        """Limits how many uploaded files are on the disk at once."""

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
        """Waits until the memory is open, for calls that arrive while the model loads."""
        for _ in range(_START_SECONDS * 20):
            if self._opening.done():
                return
            await asyncio.sleep(0.05)

    def check_running(self) -> None:
        if self.stopping:
            raise Unavailable(STOPPING)

    @contextmanager
    def admitted(self, user: str) -> Iterator[None]:
        """Limits a user's concurrent calls, so that one user cannot hold every connection."""
        if self._in_flight[user] >= limits.CALLS_IN_FLIGHT:
            raise Overloaded(
                f"{limits.CALLS_IN_FLIGHT} of this user's calls are under way. Send fewer at once."
            )
        self._in_flight[user] += 1
        try:
            yield
        finally:
            self._in_flight[user] -= 1
            if not self._in_flight[user]:
                del self._in_flight[user]


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def answer(result: BaseModel, status: int = 200) -> Response:
    """Makes a JSON response without unset fields, so that messages come back as they were sent."""
    return Response(result.model_dump_json(exclude_unset=True), status, None, "application/json")
