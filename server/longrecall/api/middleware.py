"""Gives every request an id, checks its path and size, and records it in the log and metrics."""

import asyncio
import logging
import re
import secrets
import time
from contextlib import ExitStack, suppress
from urllib.parse import unquote_to_bytes

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from longrecall import limits
from longrecall.api.metrics import Metrics
from longrecall.api.problems import problem_of
from longrecall.api.service import STOPPING, Service
from longrecall.errors import InvalidInput, LongrecallError, TooLarge, Unavailable, without_text

logger = logging.getLogger("longrecall.requests")

_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_UPLOAD = re.compile(r"/v1/users/[^/]+/import")
_MODEL = re.compile(rb"(/v1(?:/users/[^/]+(?:/sessions/[^/]+)?)?/models/).+")
_PROBES = ("/healthz", "/readyz", "/metrics")
_MAX_STALL_SECONDS = 20
_MIN_BYTES_A_SECOND = 4096


class RequestMiddleware:
    def __init__(self, app: ASGIApp, service: Service, metrics: Metrics) -> None:
        self._app = app
        self._service = service
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status, headers = time.perf_counter(), 0, dict(scope["headers"])
        given = headers.get(b"x-request-id", b"")
        id = given.decode() if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", id.encode())]
            await send(message)

        try:
            _check_path(scope["raw_path"])
            limit = limits.UPLOAD_BYTES if _UPLOAD.fullmatch(scope["path"]) else limits.BODY_BYTES
            _check_size(int(headers.get(b"content-length", 0)), limit)
            scope["state"]["sent_headers"] = Headers(raw=scope["headers"])
            # Every body is JSON, whatever curl calls it. No cookie is accepted, so that is safe.
            scope["headers"] = list((headers | {b"content-type": b"application/json"}).items())
            # Quotas that a route takes are released here, after the last byte of its answer.
            with ExitStack() as scope["state"]["held"]:
                await self._app(scope, _Body(receive, limit, self._service).receive, send_with_id)
        except asyncio.CancelledError:
            # uvicorn cancels what is left when it stops, and would answer a plain-text 500.
            if not status:
                stopping = problem_of(scope["path"], Unavailable(STOPPING))
                await stopping(scope, receive, send_with_id)
        except Exception as error:  # noqa: BLE001 (uvicorn would log the error's text)
            if status and isinstance(error.__cause__, LongrecallError):
                # Starlette wraps an error that comes too late to be answered.
                logger.info("request=%s was cut short: %s", id, type(error.__cause__).__name__)
            elif not isinstance(error, LongrecallError):
                logger.error("request=%s failed: %s", id, without_text(error))
                error = LongrecallError(f"The server failed. Its log says why, at request={id}.")
            if not status and isinstance(error, LongrecallError):
                await problem_of(scope["path"], error)(scope, receive, send_with_id)
        finally:
            self._report(scope, id, status, time.perf_counter() - began)

    def _report(self, scope: Scope, id: str, status: int, seconds: float) -> None:
        # The route's pattern, not the path: ids can be personal, and a log cannot be erased from.
        route = getattr(scope.get("route"), "path", "other")
        counts = scope.get("state", {}).get("counts", {})
        self._metrics.observe(scope["method"], route, status, seconds, counts)
        if route not in _PROBES:
            extras = "".join(f" {name}={count}" for name, count in counts.items())
            line = "request=%s %s %s status=%d ms=%.1f%s"
            logger.info(line, id, scope["method"], route, status, seconds * 1000, extras)


def _check_path(raw: bytes) -> None:
    """Refuses a path that would name another user or route once the router has decoded it."""
    # A model's id may hold a slash, as "meta-llama/Llama-3.1-8B" does.
    ours = model[1] if (model := _MODEL.fullmatch(raw)) else raw
    if b"%2f" in ours.lower():
        raise InvalidInput("An id cannot hold '/'.")
    try:
        path = unquote_to_bytes(raw).decode()
    except UnicodeDecodeError:
        raise InvalidInput("The path is not percent-encoded UTF-8.") from None
    if "\n" in path:
        raise InvalidInput("An id cannot hold a control character.")


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"The body is over {limit // 2**20:,} MiB. Send it in smaller parts.")


class _Body:
    """Aborts a body that is too large or too slow, since it holds part of a quota meanwhile."""

    def __init__(self, receive: Receive, limit: int, service: Service) -> None:
        self._receive, self._limit, self._service = receive, limit, service
        self._size, self._whole = 0, False
        self._seconds_left: float = _MAX_STALL_SECONDS

    async def receive(self) -> Message:
        if self._whole:
            return await self._receive()
        began = time.monotonic()
        message = await self._next(began + self._seconds_left)
        size, self._whole = len(message.get("body", b"")), not message.get("more_body")
        self._size += size
        _check_size(self._size, self._limit)
        earned = size / _MIN_BYTES_A_SECOND - (time.monotonic() - began)
        self._seconds_left = min(self._seconds_left + earned, _MAX_STALL_SECONDS)
        return message

    async def _next(self, deadline: float) -> Message:
        while (left := deadline - time.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, 1)):
                    return await self._receive()
            self._service.check_running()
        detail = "The body stalled, or came too slowly. Nothing was stored; send it again."
        raise HTTPException(408, detail, {"Connection": "close"})
