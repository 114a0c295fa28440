"""Answers MCP's streamable HTTP. Each request stands alone, so any replica can take it."""

import functools
import logging
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, cast

from mcp.server.lowlevel import Server
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types import ToolAnnotations
from pydantic import BaseModel
from starlette.types import Receive, Scope, Send

from longrecall.errors import LongrecallError, without_text
from longrecall.interface import MemoryVerbs
from longrecall.mcp.tools import Tools, create_server

logger = logging.getLogger(__name__)

RunTool = Callable[[Callable[[], BaseModel], ToolAnnotations], Awaitable[BaseModel]]
"""Checks that the caller may use a tool, and runs it away from the event loop."""

_request = ContextVar[tuple[Tools, RunTool]]("request")


async def answer(tools: Tools, run: RunTool, scope: Scope, receive: Receive, send: Send) -> None:
    manager = StreamableHTTPSessionManager(_SERVER, json_response=True, stateless=True)
    token = _request.set((tools, run))
    try:
        async with manager.run():
            await manager.handle_request(scope, receive, send)
    finally:
        _request.reset(token)


def _for_the_request(
    tool: Callable[..., BaseModel], hints: ToolAnnotations
) -> Callable[..., object]:
    @functools.wraps(tool)
    async def call(**arguments: Any) -> BaseModel:
        tools, run = _request.get()
        try:
            return await run(functools.partial(getattr(tools, tool.__name__), **arguments), hints)
        except (LongrecallError, ToolError) as error:
            raise ToolError(str(error)) from None
        except Exception as error:  # noqa: BLE001 (the SDK would log the error's text)
            logger.error("The MCP tool %s failed: %s", tool.__name__, without_text(error))
            raise ToolError("The server failed. Its log says why.") from None

    return call


def _shared_server() -> Server[Any]:
    """Making the tools' schemas is slow, so it is done once, from tools that are never called."""
    unbound = Tools(cast(MemoryVerbs, None), "", "UTC", lambda: None)
    server = create_server(unbound, _for_the_request)
    # Only through this does the SDK give out the server that its HTTP transport takes.
    server.streamable_http_app()
    return server.session_manager.app


_SERVER = _shared_server()
# The SDK's warnings quote what a client has sent, and a log cannot be erased from.
logging.getLogger("mcp").setLevel(logging.ERROR)
