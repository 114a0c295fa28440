"""The route that gives a host of the Model Context Protocol the tools on one user's memory."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated

from fastapi import Query, Request, Response
from pydantic import BaseModel
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from longrecall.api.access import guarded_router, needs, require
from longrecall.api.caller import caller_of
from longrecall.api.routes.parameters import UserId
from longrecall.errors import TooLarge
from longrecall.fields import Zone
from longrecall.sizes import count_values

if TYPE_CHECKING:
    from mcp.types import ToolAnnotations

router = guarded_router("MCP")

# The SDK parses a body on the event loop. These are more than a model writes in one tool call.
_MAX_BODY_BYTES = 256 * 1024
_MAX_VALUES = 5000

_EXAMPLES = {"example": {"value": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}}}
_BODY = {"requestBody": {"content": {"application/json": {"examples": _EXAMPLES}}}}


@router.post("/users/{user}/mcp", openapi_extra=needs("read") | _BODY)
async def mcp(
    request: Request,
    user: UserId,
    timezone: Annotated[Zone, Query(description="The user's clock, by its IANA name.")] = "UTC",
) -> Response:
    """MCP over streamable HTTP, without sessions. A read-only key may call the tools that read."""
    caller, body = caller_of(request), await _body_of(request)
    # The SDK takes half a second to import, which a server that has no MCP host need not spend.
    await caller.read(importlib.import_module, "longrecall.mcp.http")
    from longrecall.mcp import http, tools

    own = tools.Tools(caller.memory, user, timezone, lambda: None, host="http")
    return _Delegated(partial(http.answer, own, partial(_run_tool, request)), body)


async def _run_tool(
    request: Request, tool: Callable[[], BaseModel], hints: "ToolAnnotations"
) -> BaseModel:
    caller = caller_of(request)
    if hints.read_only_hint:
        return await caller.find(tool)
    require(request, "write")
    pools = caller.service.pools
    # A tool that adds something waits for the model to embed it.
    return await caller.run(pools.write if hints.destructive_hint else pools.embed, tool)


async def _body_of(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_BODY_BYTES:
            raise TooLarge(f"An MCP request is over {_MAX_BODY_BYTES // 1024} KiB. Send less.")
    if count_values(body) > _MAX_VALUES:
        raise TooLarge(f"An MCP request holds over {_MAX_VALUES:,} JSON values. Send fewer.")
    return bytes(body)


class _Delegated(Response):
    """Has another ASGI app answer a request whose body has been read already."""

    def __init__(self, app: ASGIApp, body: bytes) -> None:
        super().__init__()
        self._app = app
        self._unread: list[Message] = [{"type": "http.request", "body": body}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def replay() -> Message:
            return self._unread.pop() if self._unread else await receive()

        await self._app(scope, replay, send)
