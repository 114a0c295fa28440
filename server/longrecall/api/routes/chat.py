"""Routes that chat with a language model."""

from collections.abc import AsyncIterator, Awaitable, Callable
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
from longrecall.llm.anthropic_messages import MessagesRequest
from longrecall.llm.protocols import PROTOCOLS
from longrecall.llm.responses import ResponsesRequest
from longrecall.llm.upstream import Anthropic, Upstream
from longrecall.messages import Format, Message
from longrecall.requests import ChatOptions, ChatRequest, CompletionRequest, ModelRequest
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
_QUESTION = "What should I not eat?"
_ASKED = [{"role": "user", "content": _QUESTION}]
_OPTIONS = {"budget": 2000}
_JSON: dict[str, Any] = {"application/json": {}}
_ANTHROPIC_HEADERS = ("anthropic-version", "anthropic-beta")
_COUNTING = {"anthropic": "messages/count_tokens", "responses": "responses/input_tokens"}

_Handler = Callable[[Request, str, str | None, ModelRequest], Awaitable[Response]]


@router.post(f"{_SESSION}/chat", response_model=Reply, openapi_extra=needs("llm"))
async def chat(
    request: Request,
    user: UserId,
    session: SessionId,
    body: Annotated[ChatRequest, example(message=_QUESTION)],
) -> Response:
    """Stores the message, recalls, asks the model, and stores its reply."""
    require(request, "write")
    _require_for(request, body)
    caller = caller_of(request)
    caller.service.llm.check()
    # Memory.chat is split up here, so that waiting for the model holds no write thread.
    turn = await caller.write(lambda: caller.memory.begin_turn(user, session, body.as_completion()))
    _hold(request, turn)
    reply = await caller.run(caller.service.pools.llm, caller.service.llm.complete, turn.body)
    # A client that gave up will ask again, and that must count as a retry.
    gone = await request.is_disconnected()
    id = None if gone else await caller.write(caller.memory.finish_turn, turn, reply)
    return answer(turn.reply(reply, id))


@router.get(f"{_SESSION}/models", openapi_extra=needs("llm"))
@router.get(f"{_SESSION}/v1/models", openapi_extra=needs("llm"), include_in_schema=False)
async def list_models_in_session(request: Request, user: UserId, session: SessionId) -> Response:
    """The language model server's own list."""
    return await list_models(request)


@router.get(f"{_USER}/models", openapi_extra=needs("llm"))
@router.get(f"{_USER}/v1/models", openapi_extra=needs("llm"), include_in_schema=False)
async def list_models_for_user(request: Request, user: UserId) -> Response:
    """The language model server's own list."""
    return await list_models(request)


@router.get("/models", openapi_extra=needs("llm"))
async def list_models(request: Request) -> Response:
    """The language model server's own list. With `anthropic-version` it is Anthropic's."""
    upstream = _upstream(
        request, "anthropic" if "anthropic-version" in request.headers else "openai"
    )
    return await relay.whole(await _ask(request, upstream, "models"), upstream)


async def _take_turn(
    request: Request, user: str, session: str | None, body: ModelRequest
) -> Response:
    """Adds memory to the request, passes it on, and stores the turn and its reply."""
    require(request, "write")
    upstream, turn = await _begin(request, user, session, body)
    caller, protocol = caller_of(request), PROTOCOLS[body.format]

    async def keep(reply: Message) -> None:
        await caller.write(caller.memory.finish_turn, turn, reply)

    answered = await _ask(request, upstream, protocol.path, turn.body)
    if relay.is_stream(answered):
        response: Response = relay.Relay(answered, upstream, protocol, keep)
    else:
        response = await relay.whole(answered, upstream)
        reply = (
            await caller.read(protocol.reply_in, answered.content) if answered.is_success else None
        )
        # A client that gave up will ask again, and that must count as a retry.
        if reply and not await request.is_disconnected():
            await keep(reply)
    response.headers["x-longrecall-session"] = quote(turn.addition.session)
    response.headers["x-longrecall-tokens"] = str(turn.recall.tokens)
    if any(losses := turn.losses):
        response.headers["x-longrecall-cut"] = "omitted={}, shortened={}".format(*losses)
    return response


async def _count_tokens(
    request: Request, user: str, session: str | None, body: ModelRequest
) -> Response:
    """The model server's count of the request with its memory added. Nothing is stored."""
    body.longrecall = (body.longrecall or ChatOptions()).model_copy(update={"store": False})
    upstream, turn = await _begin(request, user, session, body)
    answered = await _ask(request, upstream, _COUNTING[body.format], turn.body)
    return await relay.whole(answered, upstream)


async def _begin(
    request: Request, user: str, session: str | None, body: ModelRequest
) -> tuple[Upstream, "Turn"]:
    _require_for(request, body.longrecall)
    require_for_messages(request, body.said())
    caller, upstream = caller_of(request), _upstream(request, body.format)
    turn = await caller.write(caller.memory.begin_turn, user, session, body)
    _hold(request, turn)
    return upstream, turn


def _upstream(request: Request, format: Format) -> Upstream:
    service = caller_of(request).service
    upstream = service.anthropic if format == "anthropic" else service.llm
    upstream.check()
    return upstream


async def _ask(
    request: Request, upstream: Upstream, path: str, body: dict[str, Any] | None = None
) -> httpx.Response:
    headers, query = {}, b""
    if isinstance(upstream, Anthropic):
        # These say how the body is to be read, so they are part of the request.
        sent = {
            name: ",".join(request.state.sent_headers.getlist(name)) for name in _ANTHROPIC_HEADERS
        }
        headers = {name: value for name, value in sent.items() if value and value.isascii()}
        query = request.scope["query_string"]
    # Encoding a prompt with images would hold the event loop.
    asking = await caller_of(request).read(upstream.request, path, body, headers, query)
    return await relay.send(request, upstream, asking)


def _hold(request: Request, turn: "Turn") -> None:
    """The turn is under way until the last byte of the answer, however the call ends."""
    request.state.held.enter_context(turn.under_way)
    request.state.counts = {"tokens": turn.recall.tokens}


def _require_for(request: Request, options: ChatOptions | None) -> None:
    if options and options.system is not None:
        require(request, "system")


def _add_routes(name: str, call: str, kind: Any, handle: _Handler) -> None:
    """Adds a call under a session, under a user, and at the one URL for all users."""

    async def in_session(
        request: Request, user: UserId, session: SessionId, body: kind
    ) -> Response:
        return await handle(request, user, session, body)

    async def for_user(request: Request, user: UserId, body: kind) -> Response:
        return await handle(request, user, named_session(request), body)

    async def for_anyone(request: Request, body: kind) -> Response:
        caller = caller_of(request)
        if not caller.user:
            header = caller.service.settings.user_header
            raise HTTPException(
                400, f"No user is named. Send their id in {header}, or use their key."
            )
        return await for_user(request, caller.user, body)

    answers: dict[int | str, Any] = {200: {"content": _JSON | {"text/event-stream": {}}}}
    if not call.startswith("/chat"):
        error = {"description": "An error in the protocol's own shape", "content": _JSON}
        answers |= {"4XX": error, "5XX": error}
    routes: dict[str, tuple[str, Callable[..., Awaitable[Response]]]] = {
        f"{name}_in_session": (_SESSION + call, in_session),
        name: (_USER + call, for_user),
        f"{name}_for_anyone": (call.removeprefix("/v1"), for_anyone),
    }
    for title, (path, endpoint) in routes.items():
        router.post(
            path,
            name=title,
            description=handle.__doc__,
            responses=answers,
            openapi_extra=needs("llm"),
        )(endpoint)


_Completion = Annotated[CompletionRequest, example(messages=_ASKED, longrecall=_OPTIONS)]
_Response = Annotated[ResponsesRequest, example(input=_QUESTION, longrecall=_OPTIONS)]
_Messages = Annotated[MessagesRequest, example(model="MODEL", max_tokens=500, messages=_ASKED)]

_add_routes("complete", "/chat/completions", _Completion, _take_turn)
_add_routes("respond", "/responses", _Response, _take_turn)
_add_routes("count_input_tokens", "/responses/input_tokens", _Response, _count_tokens)
_add_routes("create_message", "/v1/messages", _Messages, _take_turn)
_add_routes("count_message_tokens", "/v1/messages/count_tokens", _Messages, _count_tokens)
