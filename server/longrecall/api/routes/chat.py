"""Routes that chat with a language model."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import httpx
from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from longrecall.api.access import guarded_router, needs, require, require_for_messages
from longrecall.api.caller import caller_of
from longrecall.api.identity import named_session
from longrecall.api.routes import relay
from longrecall.api.routes.parameters import SessionId, UserId, example
from longrecall.api.service import answer
from longrecall.formats.openai_chat import reply_in
from longrecall.messages import Message
from longrecall.requests import ChatOptions, ChatRequest, CompletionRequest
from longrecall.results import Reply

if TYPE_CHECKING:
    from longrecall.chat.turns import Turn


@asynccontextmanager
async def _one_client(app: FastAPI) -> AsyncIterator[None]:
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=64)
    async with httpx.AsyncClient(limits=limits) as app.state.upstream:
        with closing(app.state.service.llm):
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
    _hold(request, turn)
    reply = await caller.run(caller.service.pools.llm, caller.service.llm.complete, turn.body)
    # A client that gave up will ask again, and that must count as a retry.
    gone = await request.is_disconnected()
    id = None if gone else await caller.write(caller.memory.finish_turn, turn, reply)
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
    return await _complete(request, user, named_session(request), body)


@router.post("/chat/completions", **_OPENAI)
async def complete_for_anyone(request: Request, body: _Completion) -> Response:
    """The same, for the key's own user, or with the admin key the one in `X-Longrecall-User`."""
    caller = caller_of(request)
    if not caller.user:
        header = caller.service.settings.user_header
        raise HTTPException(400, f"No user is named. Send their id in {header}, or use their key.")
    return await complete(request, caller.user, body)


@router.get(f"{_SESSION}/models", openapi_extra=needs("llm"))
async def list_models_in_session(request: Request, user: UserId, session: SessionId) -> Response:
    """The language model server's own list."""
    return await list_models(request)


@router.get(f"{_USER}/models", openapi_extra=needs("llm"))
async def list_models_for_user(request: Request, user: UserId) -> Response:
    """The language model server's own list."""
    return await list_models(request)


@router.get("/models", openapi_extra=needs("llm"))
async def list_models(request: Request) -> Response:
    """The language model server's own list."""
    llm = caller_of(request).service.llm
    return await relay.whole(await relay.send(request, llm.request("models")), llm)


async def _complete(
    request: Request, user: str, session: str | None, body: CompletionRequest
) -> Response:
    _require_for(request, body.longrecall)
    require_for_messages(request, body.messages)
    caller = caller_of(request)
    turn = await caller.write(caller.memory.begin_turn, user, session, body)
    _hold(request, turn)

    async def keep(reply: Message) -> None:
        await caller.write(caller.memory.finish_turn, turn, reply)

    # Encoding a prompt with images would hold the event loop.
    asking = await caller.read(caller.service.llm.request, "chat/completions", turn.body)
    answered = await relay.send(request, asking)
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
    if any(losses := turn.losses):
        response.headers["x-longrecall-cut"] = "omitted={}, shortened={}".format(*losses)
    return response


def _hold(request: Request, turn: "Turn") -> None:
    """The turn is under way until the last byte of the answer, however the call ends."""
    request.state.held.enter_context(turn.under_way)
    request.state.counts = {"tokens": turn.recall.tokens}


def _require_for(request: Request, options: ChatOptions | None) -> None:
    require(request, "write")
    if options and options.system is not None:
        require(request, "system")
