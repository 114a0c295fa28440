"""Calls a Qdrant server, and says in our terms what went wrong."""

import json
import logging
import time
from collections.abc import Callable
from typing import TypeVar

import httpx
from qdrant_client import QdrantClient
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import (
    ApiException,
    ResponseHandlingException,
    UnexpectedResponse,
)

from longrecall.errors import SetupError, Unavailable
from longrecall.index import collection
from longrecall.index.protocol import IndexIdentity
from longrecall.settings import Settings

T = TypeVar("T")

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
# These are the pauses before each retry.
_AFTER_A_DROP = (0.05,)
# Each node answers 500 once when it finds a shard's leader gone, and then takes another.
_AFTER_A_500 = (0.05, 0.2, 0.5, 1.0)
_VERIFIED_SECONDS = 10
# Qdrant closes a connection that has been idle for five seconds.
_CONNECTIONS = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=4)
# The last two are how the client meets a 200 from something else, such as a proxy's notice.
_FAILURES = (ApiException, QdrantException, json.JSONDecodeError, AssertionError)


class Connection:
    def __init__(self, settings: Settings, identity: IndexIdentity) -> None:
        self._settings = settings
        self._identity = identity
        self._client = _client_for(settings)
        self._verified_until = 0.0

    def start(self, *, afresh: bool) -> None:
        """Refuses a server that can never be used. One that is only down must not stop writes."""
        try:
            if afresh:
                self._try(lambda client: collection.drop(client, self._settings.qdrant_collection))
            self._verify()
        except Unavailable as error:
            if afresh:
                raise
            logger.warning("%s Until then messages are stored, but cannot be found.", error)

    def call(self, request: Callable[[QdrantClient], T]) -> T:
        """`request` must be safe to repeat."""
        try:
            # The collection may be lost, or taken over by another log, at any time.
            if time.monotonic() >= self._verified_until:
                self._verify()
            return self._try(request)
        except (Unavailable, SetupError) as error:
            self._verified_until = 0.0
            raise Unavailable(str(error)) from None

    def close(self) -> None:
        self._client.close()

    def _verify(self) -> None:
        self._try(lambda client: collection.prepare(client, self._settings, self._identity))
        self._verified_until = time.monotonic() + _VERIFIED_SECONDS

    def _try(self, request: Callable[[QdrantClient], T]) -> T:
        retries, deadline = 0, time.monotonic() + _TIMEOUT_SECONDS
        while True:
            try:
                return request(self._client)
            except _FAILURES as error:
                pauses = _pauses_after(error)
                if retries >= len(pauses) or time.monotonic() > deadline:
                    raise _explained(error) from None
            time.sleep(pauses[retries])
            retries += 1


def _client_for(settings: Settings) -> QdrantClient:
    key = settings.qdrant_api_key
    try:
        return QdrantClient(
            url=settings.qdrant_url,
            # As `api_key` it would draw a warning wherever a private network uses plain HTTP.
            headers={"api-key": key.get_secret_value()} if key else None,
            timeout=_TIMEOUT_SECONDS,
            limits=_CONNECTIONS,
            check_compatibility=False,
            # Only vectors are sent. This stops the client from searching each for text to embed.
            cloud_inference=True,
        )
    except ValueError:
        raise SetupError(
            "--qdrant-url must be like http://host:6333, and LONGRECALL_QDRANT_API_KEY ASCII."
        ) from None


def _pauses_after(error: Exception) -> tuple[float, ...]:
    """A timeout is not worth a retry, since it has cost too much already."""
    if isinstance(error, UnexpectedResponse):
        pauses = {500: _AFTER_A_500, 502: _AFTER_A_DROP, 503: _AFTER_A_DROP}
        return pauses.get(error.status_code or 0, ())
    source = error.source if isinstance(error, ResponseHandlingException) else None
    dropped = isinstance(source, httpx.NetworkError | httpx.RemoteProtocolError)
    return _AFTER_A_DROP if dropped else ()


def _explained(error: Exception) -> SetupError | Unavailable:
    if isinstance(error, UnexpectedResponse):
        if error.status_code in (401, 403):
            return SetupError(
                "The Qdrant server refuses the key. Set LONGRECALL_QDRANT_API_KEY to one that may "
                "manage collections."
            )
        cause = f"{error.status_code}, {error.content[:300].decode(errors='replace')!r}"
        if error.status_code in (400, 422):
            return SetupError(f"The Qdrant server refuses a request ({cause}). Check its limits.")
    elif isinstance(error, ResponseHandlingException):
        # Its text may quote a header, and so the key.
        cause = type(error.source).__name__
    elif isinstance(error, QdrantException):
        cause = "its rate limit is reached"
    else:
        cause = "the answer is not Qdrant's"
    return Unavailable(f"The Qdrant server cannot be used ({cause}). Try again once it can.")
