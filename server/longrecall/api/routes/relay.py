"""Passes the language model's answers on, as they come."""

from collections.abc import AsyncIterator, Awaitable, Callable

import httpx
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from longrecall.client.lines import LineBuffer
from longrecall.errors import LongrecallError, UpstreamError
from longrecall.llm.protocols import ChatProtocol
from longrecall.llm.upstream import Upstream, reaching
from longrecall.messages import Message

_PASSED_HEADERS = (
    *("content-type", "retry-after", "x-should-retry", "request-id"),
    *("x-ratelimit-", "anthropic-ratelimit-"),
)


def headers_of(answer: httpx.Response) -> dict[str, str]:
    return {
        k: v for k, v in answer.headers.items() if k.startswith(_PASSED_HEADERS) and v.isascii()
    }


async def send(request: Request, upstream: Upstream, asking: httpx.Request) -> httpx.Response:
    client: httpx.AsyncClient = request.app.state.upstream
    with reaching(upstream):
        return await client.send(asking, stream=True)


def is_stream(answer: httpx.Response) -> bool:
    kind: str = answer.headers.get("content-type", "")
    return answer.is_success and kind.startswith("text/event-stream")


async def whole(answer: httpx.Response, upstream: Upstream) -> Response:
    try:
        with reaching(upstream):
            body = await answer.aread()
    finally:
        await answer.aclose()
    if not answer.is_success and not answer.is_error:
        raise UpstreamError(
            f"The language model's server redirects. Give {upstream.flag} its new address."
        )
    body = body if answer.is_success else upstream.without_key(body)
    return Response(body, answer.status_code, headers_of(answer))


class Passed(StreamingResponse):
    """Streams an answer of any kind, unread."""

    def __init__(self, answer: httpx.Response) -> None:
        super().__init__(answer.aiter_bytes(), answer.status_code, headers_of(answer))
        self._answer = answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            await self._answer.aclose()


class Relay(StreamingResponse):
    """Streams a reply, and calls `keep` once: just before its end, or when it breaks off."""

    def __init__(
        self,
        answer: httpx.Response,
        upstream: Upstream,
        protocol: ChatProtocol,
        keep: Callable[[Message], Awaitable[object]],
    ) -> None:
        # The last header keeps nginx from holding the stream back.
        headers = headers_of(answer) | {"cache-control": "no-cache", "x-accel-buffering": "no"}
        super().__init__(self._events(), headers=headers)
        self._answer, self._upstream, self._protocol, self._keep = answer, upstream, protocol, keep
        self._reply, self._kept = protocol.streamed(), False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            await self._answer.aclose()
            await self._keep_once()

    async def _events(self) -> AsyncIterator[bytes]:
        line = b""
        try:
            async for lines in self._whole_lines():
                for line in lines.splitlines():
                    self._reply.read(line)
                if self._reply.finished:
                    await self._keep_once()
                yield lines
            if not (self._reply.finished or self._reply.failed):
                raise UpstreamError("The language model's stream ended in mid-answer. Try again.")
        except LongrecallError as error:
            await self._keep_once()
            # An event that has its data is ended first. One that has only its name is replaced.
            end = b"\n" if line.startswith(b"data:") else b""
            yield end + self._protocol.error_event(error.status, str(error), type(error).__name__)

    async def _whole_lines(self) -> AsyncIterator[bytes]:
        """Yields only complete lines, so that an error event can follow at any point."""
        buffer = LineBuffer()
        with reaching(self._upstream):
            async for chunk in self._answer.aiter_bytes():
                if lines := buffer.feed(chunk):
                    yield lines
        if buffer.rest.endswith(b"[DONE]"):
            yield bytes(buffer.rest)

    async def _keep_once(self) -> None:
        if not self._kept and (reply := self._reply.message()):
            self._kept = True
            await self._keep(reply)
