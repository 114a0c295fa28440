"""The two clients. They differ only in how they wait."""

import asyncio
import itertools
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, closing, contextmanager
from pathlib import Path
from time import sleep
from typing import Any, Generic, Self, TypeVar

import httpx

from longrecall.client import verbs
from longrecall.client.address import Address, chosen_url, locate
from longrecall.client.calls import Awaiting, Blocking, Call, Mode, T, error_of
from longrecall.client.lines import LineBuffer
from longrecall.client.transports import check_transport, new_transport, refuse_tls_failure
from longrecall.errors import SetupError, Unavailable
from longrecall.folder import DataFolder
from longrecall.messages import StoredMessage
from longrecall.settings import Settings

Transport = TypeVar("Transport")

_FIRST_PAUSE, _MAX_PAUSE = 0.25, 60.0


class _Client(verbs.Verbs[Mode], Generic[Mode, Transport]):
    """Calls a transport directly, since `httpx.Client` would log each URL, with the ids in it."""

    _transport_class: Any

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        data: str | Path | None = None,
        timeout: float | None = 120,
        retries: int = 3,
        proxy: str | httpx.Proxy | None = None,
        verify: ssl.SSLContext | bool = True,
        transport: Transport | None = None,
    ) -> None:
        """The URL and key default to LONGRECALL_URL and LONGRECALL_API_KEY, then the folder's."""
        if transport and (proxy or verify is not True):
            raise SetupError("Give `proxy` and `verify` to the transport, not beside it.")
        if transport:
            check_transport(transport, self._transport_class)
        settings = Settings.load_only(data=data, api_key=key)
        self._url = chosen_url(url, data)
        self._key = settings.api_key.get_secret_value() if settings.api_key else None
        self._folder = DataFolder(settings.data)
        self._timeout, self._retries = timeout, retries
        self._address: Address | None = None
        self._transport: Transport = transport or new_transport(
            self._transport_class, self._url, proxy, verify
        )

    @property
    def url(self) -> str:
        return self._located().url

    def _located(self) -> Address:
        address = self._address = self._address or locate(self._url, self._key, self._folder)
        return address

    @contextmanager
    def _request(self, call: Call[Any]) -> Iterator[httpx.Request]:
        """Translates httpx's errors. After one, the server is located anew: it may have moved."""
        address = self._located()
        try:
            yield call.request(address, self._timeout)
        except httpx.InvalidURL as error:
            raise SetupError(f"Cannot call {address.url}: {error}. Check the URL.") from None
        except httpx.RequestError as error:
            self._address = None
            refuse_tls_failure(error, address.url)
            cause = str(error).rstrip(".") or type(error).__name__
            raise Unavailable(f"No answer from {address.url}: {cause}. Is it running?") from error

    def _pause(self, call: Call[Any], attempt: int, error: Unavailable) -> float:
        """Returns the seconds to wait before a retry, or raises the error if there is none."""
        unsent = isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout)
        pause: float = error.facts.get("retry_after", _FIRST_PAUSE * 2**attempt)
        if attempt >= self._retries or pause > _MAX_PAUSE or not (call.repeatable or unsent):
            raise error
        return pause


class Client(_Client[Blocking, httpx.BaseTransport]):
    """A server's memory. Every method may be called from any thread."""

    _transport_class = httpx.HTTPTransport

    def _send(self, call: Call[T]) -> T:
        attempts = itertools.count()
        while True:
            try:
                return call.parse(b"".join(self._stream(call)))
            except Unavailable as error:
                sleep(self._pause(call, next(attempts), error))

    def _stream(self, call: Call[Any]) -> Iterator[bytes]:
        with (
            self._request(call) as request,
            closing(self._transport.handle_request(request)) as response,
        ):
            if not response.is_success:
                response.read()
                raise error_of(response)
            yield from response.iter_bytes()

    def export(self, user: str) -> Iterator[StoredMessage]:
        """All of a user's messages, session by session."""
        call, lines = verbs.export(user), LineBuffer()
        for chunk in itertools.chain(self._stream(call), [b"\n"]):
            yield from call.parse_lines(lines.feed(chunk))

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient(_Client[Awaiting, httpx.AsyncBaseTransport]):
    """A server's memory, for asyncio."""

    _transport_class = httpx.AsyncHTTPTransport

    async def _send(self, call: Call[T]) -> T:
        attempts = itertools.count()
        while True:
            try:
                return call.parse(b"".join([chunk async for chunk in self._stream(call)]))
            except Unavailable as error:
                await asyncio.sleep(self._pause(call, next(attempts), error))

    async def _stream(self, call: Call[Any]) -> AsyncGenerator[bytes]:
        with self._request(call) as request:
            async with aclosing(await self._transport.handle_async_request(request)) as response:
                if not response.is_success:
                    await response.aread()
                    raise error_of(response)
                async for chunk in response.aiter_bytes():
                    yield chunk

    async def export(self, user: str) -> AsyncIterator[StoredMessage]:
        """All of a user's messages, session by session."""
        call, lines = verbs.export(user), LineBuffer()
        async with aclosing(self._stream(call)) as chunks:
            async for chunk in chunks:
                for message in call.parse_lines(lines.feed(chunk)):
                    yield message
        for message in call.parse_lines(lines.feed(b"\n")):
            yield message

    async def close(self) -> None:
        await self._transport.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
