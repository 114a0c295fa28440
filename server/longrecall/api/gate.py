"""What every request passes: an id, the checks on its path and size, a log line and the metrics."""

import logging
import re
import secrets
import time
from urllib.parse import unquote_to_bytes

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from longrecall import limits
from longrecall.api.metrics import Metrics
from longrecall.api.problems import problem_of
from longrecall.errors import InvalidInput, LongrecallError, TooLarge
from longrecall.memory.pace import without_text

logger = logging.getLogger("longrecall.requests")

_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_UPLOAD = re.compile(r"/v1/users/[^/]+/import")
_PROBES = ("/healthz", "/readyz", "/metrics")


class Gate:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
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
            # Every body is JSON, whatever curl calls it. No cookie is accepted, so that is safe.
            scope["headers"] = list((headers | {b"content-type": b"application/json"}).items())
            await self._app(scope, _limited(receive, limit), send_with_id)
        except Exception as error:  # noqa: BLE001 (uvicorn would log the error's text)
            if not isinstance(error, LongrecallError):
                logger.error("request=%s failed: %s", id, without_text(error))
                error = LongrecallError(f"The server failed. Its log says why, at request={id}.")
            if not status:
                await problem_of(error)(scope, receive, send_with_id)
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
    """The router sees the path decoded, where these would name another user or another call."""
    if b"%2f" in raw.lower():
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


def _limited(receive: Receive, limit: int) -> Receive:
    size = 0

    async def receive_within_limit() -> Message:
        nonlocal size
        message = await receive()
        _check_size(size := size + len(message.get("body", b"")), limit)
        return message

    return receive_within_limit
