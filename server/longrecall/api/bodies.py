"""Reads and checks a JSON body: a large one in a thread, and within its user's share of memory."""

import codecs
import json
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import Any

from fastapi import Request
from pydantic import BaseModel
from pydantic_core import from_json
from starlette.exceptions import HTTPException

from longrecall import limits
from longrecall.api.caller import caller_of
from longrecall.errors import InvalidInput
from longrecall.fields import checked
from longrecall.sizes import TOO_MANY_VALUES, count_values

_MAX_SMALL_BYTES = 16 * 1024
_CHUNK_BYTES = 2**20
_LONG_PARSE_SECONDS = 0.05


class CheckedRequest(Request):
    """Hands FastAPI a finished model, since it would parse and validate on the event loop."""

    def __init__(self, request: Request, model: BaseModel) -> None:
        super().__init__(request.scope, request.receive)
        self._model = model

    async def body(self) -> bytes:
        # FastAPI asks for the JSON only of a body that is not empty.
        return b"{}"

    async def json(self) -> Any:
        return self._model


async def read_body(request: Request, kind: type[BaseModel]) -> BaseModel:
    body, chunks = bytearray(), request.stream()
    async for chunk in chunks:
        body += chunk
        if len(body) > _MAX_SMALL_BYTES:
            return await _read_large(request, kind, body, chunks)
    return _parse(kind, _as_utf8(body))


async def _read_large(
    request: Request, kind: type[BaseModel], body: bytearray, rest: AsyncIterator[bytes]
) -> BaseModel:
    """Holds its quotas until the answer is sent, since the parsed body is in memory until then."""
    caller = caller_of(request)
    service, user = caller.service, caller.user
    held: ExitStack = request.state.held

    reserved = int(request.headers.get("content-length", limits.BODY_BYTES))
    await service.body_bytes.take(user, reserved)
    size = 0
    try:
        async for chunk in rest:
            body += chunk
        size = len(body)
    finally:
        service.body_bytes.give(user, reserved - size)
    held.callback(service.body_bytes.give, user, size)

    values = await caller.run(service.pools.bodies, lambda: count_values(_as_utf8(body)))
    if values > limits.VALUES:
        raise InvalidInput(f"The body {TOO_MANY_VALUES}.")
    await service.body_values.take(user, values)
    held.callback(service.body_values.give, user, values)
    return await caller.run(service.pools.bodies, _parse_and_pause, kind, body)


def _parse_and_pause(kind: type[BaseModel], body: bytearray) -> BaseModel:
    """Sleeps as long as a slow parse held the GIL, so that other users get their share of it."""
    began = time.thread_time()
    try:
        return _parse(kind, body)
    finally:
        if (seconds := time.thread_time() - began) > _LONG_PARSE_SECONDS:
            time.sleep(seconds)


def _as_utf8(body: bytearray) -> bytearray:
    """Converts it in place. Windows tools write a byte order mark, or UTF-16."""
    if (encoding := json.detect_encoding(body[:4])) != "utf-8" or not body.isascii():
        chunks = (bytes(body[at : at + _CHUNK_BYTES]) for at in range(0, len(body), _CHUNK_BYTES))
        try:
            body[:] = b"".join(text.encode() for text in codecs.iterdecode(chunks, encoding))
        except UnicodeError:
            raise HTTPException(400, "The body is not UTF-8 text. Send it as UTF-8.") from None
    return body


def _parse(kind: type[BaseModel], body: bytearray) -> BaseModel:
    """Validates a JSON body. It empties `body`, so that a large one is not held twice."""
    # The parser would make a copy of anything but bytes.
    text = bytes(body)
    body.clear()
    try:
        # json.loads would first copy the whole body into a string, of up to four bytes a character.
        value = from_json(text, cache_strings="keys")
    except ValueError as error:
        cause = str(error)
        if "recursion limit" in cause:
            raise HTTPException(400, "The body is nested far too deep. Flatten it.") from None
        if "hex escape" in cause:
            cause += ". That is half of a character (a lone surrogate); remove it"
        raise InvalidInput(f"The body is not JSON: {cause}.") from None
    del text
    return checked(kind, value)
