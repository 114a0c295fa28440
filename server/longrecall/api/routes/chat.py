"""Routes that chat with a language model."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any
from urllib.parse import quote

import httpx
from fastapi import FastAPI, Request, Response

from longrecall.api.access import guarded_router, needs, require, require_for_messages
from longrecall.api.caller import caller_of
from longrecall.api.routes import relay
from longrecall.api.routes.parameters import SessionId, UserId, example
from longrecall.api.service import answer
from longrecall.formats.openai_chat import reply_in
from longrecall.llm.upstream import reaching
from longrecall.messages import Message
from longrecall.requests import ChatOptions, ChatRequest, CompletionRequest
from longrecall.results import Reply


@asynccontextmanager
async def _one_client(app: FastAPI) -> AsyncIterator[None]:
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=64)
    async with httpx.AsyncClient(limits=limits) as app.state.upstream:
        yield


router = guarded_router("Chat")
router.lifespan_context = _one_client

_USER, _SESSION = "/users/{user}", "/users/{user}/sessions/{session}"
_OPENAI: dict[str, Any] = {
    "openapi_extra": needs("llm"),
    "responses": {200: {"content": {"application/json": {}, "text/event-stream": {}}}},
}
_QUESTION = "What should I not eat?"
_Completion = Annotated[
    CompletionRequest,
    example(messages=[{"role": "user", "content": _QUESTION}], longrecall={"budget": 2000}),
]


@router.post(f"{_SESSION}/chat", response_model=Reply, openapi_extra=needs("llm"))
async def chat(
    request: Request,
    user: UserId,
    session: SessionId,
    body: Annotated[ChatRequest, example(message=_QUESTION)],
) -> Response:
    """Stores the message, recalls, asks the model, and stores its reply."""
    _require_for(request, body)
    caller = caller_of(request)
    # Memory.chat is split up here, so that waiting for the model holds no write thread.
    turn = await caller.write(lambda: caller.memory.begin_turn(user, session, body.as_completion()))
    reply = await caller.run(caller.service.pools.llm, caller.service.llm.complete, turn.body)
    id = await caller.write(caller.memory.finish_turn, turn, reply)
    request.state.counts = {"tokens": turn.recall.tokens, "budget": body.budget}
    return answer(turn.reply(reply, id))


@router.post(f"{_SESSION}/chat/completions", **_OPENAI)
async def complete_in_session(
    request: Request, user: UserId, session: SessionId, body: _Completion
) -> Response:
    """The OpenAI protocol, with memory. Send the whole history, a window, or only what is new."""
    return await _complete(request, user, session, body)


@router.post(f"{_USER}/chat/completions", **_OPENAI)
async def complete(request: Request, user: UserId, body: _Completion) -> Response:
    """The same, in the stored session that the messages extend, or else in a new one."""
    return await _complete(request, user, None, body)


@router.get(f"{_SESSION}/models", openapi_extra=needs("llm"))
async def list_models_in_session(request: Request, user: UserId, session: SessionId) -> Response:
    """The language model server's own list."""
    return await list_models(request, user)


@router.get(f"{_USER}/models", openapi_extra=needs("llm"))
async def list_models(request: Request, user: UserId) -> Response:
    """The language model server's own list."""
    llm = caller_of(request).service.llm
    return await relay.whole(await _send(request, llm.request("models")), llm)


async def _complete(
    request: Request, user: str, session: str | None, body: CompletionRequest
) -> Response:
    _require_for(request, body.longrecall)
    require_for_messages(request, body.messages)
    caller = caller_of(request)
    turn = await caller.write(caller.memory.begin_turn, user, session, body)
    request.state.counts = {"tokens": turn.recall.tokens, "budget": turn.recall.budget}

    async def keep(reply: Message) -> None:
        await caller.write(caller.memory.finish_turn, turn, reply)

    # Encoding a prompt with images would hold the event loop.
    asking = await caller.read(caller.service.llm.request, "chat/completions", turn.body)
    answered = await _send(request, asking)
    if relay.is_stream(answered):
        response: Response = relay.Relay(answered, keep)
    else:
        response = await relay.whole(answered, caller.service.llm)
        if answered.is_success:
            reply = reply_in(answered.content)
            # A client that gave up will ask again, and that must count as a retry.
            if not await request.is_disconnected():
                await keep(reply)
    response.headers["x-longrecall-session"] = quote(turn.addition.session)
    response.headers["x-longrecall-tokens"] = str(turn.recall.tokens)
    return response


def _require_for(request: Request, options: ChatOptions | None) -> None:
    require(request, "write")
    if options and options.system is not None:
        require(request, "system")


async def _send(request: Request, asking: httpx.Request) -> httpx.Response:
    client: httpx.AsyncClient = request.app.state.upstream
    with reaching():
        return await client.send(asking, stream=True)
