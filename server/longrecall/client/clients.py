"""The two clients. They differ only in how they wait."""

import asyncio
import itertools
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import sleep
from typing import Any, Self

import httpcore

from longrecall.client import verbs
from longrecall.client.address import Address, locate
from longrecall.client.calls import Awaiting, Blocking, Call, Mode, T, error_of
from longrecall.errors import Unavailable
from longrecall.folder import DataFolder
from longrecall.messages import StoredMessage
from longrecall.settings import Settings

_NETWORK_ERRORS = (httpcore.NetworkError, httpcore.TimeoutException, httpcore.ProtocolError)


class _Client(verbs.Verbs[Mode]):
    _pool_class: Any

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        data: str | Path | None = None,
        timeout: float | None = 120,
        retries: int = 3,
    ) -> None:
        """By default LONGRECALL_URL and LONGRECALL_API_KEY, else those of the data folder."""
        settings = Settings.load_only(data=data, api_key=key)
        self._url = url or (None if data else os.getenv("LONGRECALL_URL"))
        self._key = settings.api_key.get_secret_value() if settings.api_key else None
        self._folder = DataFolder(settings.data)
        self._timeout, self._retries = timeout, retries
        self._address: Address | None = None
        self._pool = self._pool_class(max_connections=100, keepalive_expiry=30)

    @property
    def url(self) -> str:
        return self._located().url

    def _located(self) -> Address:
        address = self._address = self._address or locate(self._url, self._key, self._folder)
        return address

    @contextmanager
    def _request(self, call: Call[Any]) -> Iterator[dict[str, Any]]:
        """The arguments of one try. After a failure the server is looked for anew."""
        address = self._located()
        try:
            yield call.to(address, self._timeout)
        except _NETWORK_ERRORS as error:
            self._address = None
            cause = str(error).rstrip(".") or type(error).__name__
            raise Unavailable(f"No answer from {address.url}: {cause}. Is it running?") from error

    def _pause(self, call: Call[Any], attempt: int, error: Unavailable) -> float:
        """How long to wait for the next try. Raises the error if there is to be none."""
        if attempt >= self._retries or (pause := call.pause(attempt, error)) is None:
            raise error
        return pause


class Client(_Client[Blocking]):
    """A server's memory. Every method may be called from any thread."""

    _pool_class = httpcore.ConnectionPool

    def _send(self, call: Call[T]) -> T:
        attempts = itertools.count()
        while True:
            try:
                with self._request(call) as request:
                    return call.result(self._pool.request(**request))
            except Unavailable as error:
                sleep(self._pause(call, next(attempts), error))

    def export(self, user: str) -> Iterator[StoredMessage]:
        """All of a user's messages, session by session."""
        call, lines = verbs.export(user), _Lines()
        with self._request(call) as request, self._pool.stream(**request) as response:
            if response.status >= 300:
                response.read()
                raise error_of(response)
            for chunk in response.iter_stream():
                yield from map(call.parse, lines.completed_by(chunk))
        yield from map(call.parse, lines.completed_by(b"\n"))

    def close(self) -> None:
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient(_Client[Awaiting]):
    """A server's memory, for asyncio."""

    _pool_class = httpcore.AsyncConnectionPool

    async def _send(self, call: Call[T]) -> T:
        attempts = itertools.count()
        while True:
            try:
                with self._request(call) as request:
                    return call.result(await self._pool.request(**request))
            except Unavailable as error:
                await asyncio.sleep(self._pause(call, next(attempts), error))

    async def export(self, user: str) -> AsyncIterator[StoredMessage]:
        """All of a user's messages, session by session."""
        call, lines = verbs.export(user), _Lines()
        with self._request(call) as request:
            async with self._pool.stream(**request) as response:
                if response.status >= 300:
                    await response.aread()
                    raise error_of(response)
                async for chunk in response.aiter_stream():
                    for line in lines.completed_by(chunk):
                        yield call.parse(line)
        for line in lines.completed_by(b"\n"):
            yield call.parse(line)

    async def close(self) -> None:
        await self._pool.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class _Lines:
    def __init__(self) -> None:
        self._begun: list[bytes] = []

    def completed_by(self, chunk: bytes) -> list[bytes]:
        whole, newline, rest = chunk.rpartition(b"\n")
        if not newline:
            self._begun.append(chunk)
            return []
        lines, self._begun = b"".join([*self._begun, whole]).split(b"\n"), [rest]
        return [line for line in lines if line]
