"""Keeps unauthenticated connections from using up file descriptors or memory."""

import asyncio
import sys
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

KEEP_ALIVE_SECONDS = 75

_KEYLESS_SECONDS = 10
_KEYLESS_ANSWER_SECONDS = 60
_MAX_DESCRIPTORS = 10_000
_MAX_HEAD_BYTES = 64 * 1024
_MAX_HEADERS = 100
_MAX_PIPELINED = 16


def raise_descriptor_limit() -> int:
    """Raises the limit on open files as far as is allowed and useful, and returns it."""
    if sys.platform == "win32":
        return _MAX_DESCRIPTORS
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    usable = _MAX_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _MAX_DESCRIPTORS)
    if 0 <= soft < usable:
        resource.setrlimit(resource.RLIMIT_NOFILE, (usable, hard))
    return usable


def protocol_for(max_connections: int) -> type[asyncio.Protocol]:
    """Makes a subclass of Connection, so that each server tracks its own connections."""
    members = {"max_connections": max_connections, "keyless": {}, "idle": {}}
    return type("Connection", (Connection,), members)


class Connection(HttpToolsProtocol):
    """Can time out or be dropped for a new connection, except during an authenticated call.

    uvicorn times only the silence after an answer, and any byte stops that clock.
    """

    max_connections: int
    keyless: dict["Connection", None]
    """The connections that have never sent a valid key, oldest first."""
    idle: dict["Connection", None]
    """The authenticated connections that are between two calls."""

    _has_key = False
    _head_bytes = 0
    _deadline: asyncio.TimerHandle | None = None

    def accept_key(self) -> None:
        self._has_key = True
        self._clear_deadline()

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._set_deadline(_KEYLESS_SECONDS)
        if len(self.connections) > self.max_connections:
            # The new connection is last in `keyless`, and is dropped only if no other can be.
            oldest = next(iter(self.keyless))
            (next(iter(self.idle), self) if oldest is self else oldest)._drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self._clear_deadline()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        # The parser gathers a header of any length before it reports it.
        self._head_bytes += len(data)
        super().data_received(bytes(data))
        if self._head_bytes > _MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are over {_MAX_HEAD_BYTES // 1024} KiB.")

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) == _MAX_HEADERS:
            raise ValueError("The parser turns this into a 400: there are too many headers.")
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        if len(self.pipeline) == _MAX_PIPELINED:
            raise ValueError("The parser turns this into a 400: too many requests are pipelined.")
        self._head_bytes = 0
        self.scope["state"]["connection"] = self
        if self._deadline:
            self._set_deadline(_KEYLESS_ANSWER_SECONDS)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self in self.connections:
            self._set_deadline(KEEP_ALIVE_SECONDS if self._has_key else _KEYLESS_SECONDS)

    def _set_deadline(self, seconds: float) -> None:
        self._clear_deadline()
        unsent = self.transport.get_write_buffer_size()
        self._deadline = self.loop.call_later(seconds, self._expire, seconds, unsent)
        (self.idle if self._has_key else self.keyless)[self] = None

    def _clear_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = None
        self.keyless.pop(self, None)
        self.idle.pop(self, None)

    def _expire(self, seconds: float, unsent: int) -> None:
        if self.transport.get_write_buffer_size() < unsent:
            # The client is still reading a long answer.
            self._set_deadline(seconds)
        else:
            self._drop()

    def _drop(self) -> None:
        self._clear_deadline()
        self.connections.discard(self)
        # `close` would wait until the client has read everything.
        self.transport.abort()
