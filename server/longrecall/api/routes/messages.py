"""Routes that store, list, export, correct and delete."""

import itertools
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse

from longrecall.api.access import guarded_router, needs, require, require_for_messages
from longrecall.api.caller import caller_of
from longrecall.api.routes.parameters import After, Limit, MessageId, SessionId, UserId, example
from longrecall.api.service import answer
from longrecall.changes import Correction, ForgetRequest, SessionChange, SessionOrder
from longrecall.messages import StoredMessage
from longrecall.requests import AddRequest
from longrecall.results import (
    Added,
    Deleted,
    Mentions,
    MessagePage,
    Progress,
    Session,
    SessionPage,
    UserPage,
)

router = guarded_router("Messages")

_SESSION = "/users/{user}/sessions/{session}"
_MESSAGE = "/users/{user}/messages/{id}"
_LINES = "application/x-ndjson"
_Wait = Annotated[bool, Query(description="Also wait for the embeddings and facts.")]
_EXAMPLE = [{"id": "m1", "role": "user", "content": "I'm allergic to peanuts."}]


@router.post(
    f"{_SESSION}/messages", status_code=201, response_model=Added, openapi_extra=needs("write")
)
async def add_messages(
    request: Request,
    user: UserId,
    session: SessionId,
    body: Annotated[AddRequest, example(messages=_EXAMPLE)],
    wait: _Wait = False,
) -> Response:
    """Stores all the messages or none. They are durable, and found by their words, on return."""
    require_for_messages(request, body.messages)
    caller = caller_of(request)
    pool = caller.service.pools.embed if wait else caller.service.pools.write
    added = await caller.run(pool, caller.memory.add, user, session, wait=wait, **body.given())
    request.state.counts = {"messages": len(added.ids), "duplicates": added.duplicates}
    return answer(added, 201)


@router.get(f"{_SESSION}/messages", response_model=MessagePage, openapi_extra=needs("read"))
async def list_messages(
    request: Request,
    user: UserId,
    session: SessionId,
    limit: Limit = 100,
    after: After = None,
    before: Annotated[str | None, Query(description='The "previous" of the page after.')] = None,
    around: Annotated[str | None, Query(description="A message for the page's middle.")] = None,
    last: Annotated[bool, Query(description="The final page.")] = False,
) -> Response:
    """By timestamp, then arrival. Superseded and interrupted messages are marked so."""
    caller = caller_of(request)
    page = partial(caller.memory.messages, user, session, limit=limit)
    return answer(await caller.read(page, after=after, before=before, around=around, last=last))


@router.get(_MESSAGE, response_model=StoredMessage, openapi_extra=needs("read"))
async def get_message(request: Request, user: UserId, id: MessageId) -> Response:
    """One message, with its `session`."""
    caller = caller_of(request)
    return answer(await caller.read(caller.memory.message, user, id))


@router.get("/users", response_model=UserPage)
async def list_users(
    request: Request,
    limit: Limit = 100,
    after: After = None,
    query: Annotated[str, Query(description="Only ids that hold this, in any case.")] = "",
) -> Response:
    caller = caller_of(request)
    return answer(await caller.read(caller.memory.users, limit=limit, after=after, query=query))


@router.get("/users/{user}/sessions", response_model=SessionPage, openapi_extra=needs("read"))
async def list_sessions(
    request: Request,
    user: UserId,
    limit: Limit = 100,
    after: After = None,
    query: Annotated[str, Query(description="Words that the title or id must hold.")] = "",
    order: Annotated[SessionOrder, Query(description='"recent" is the latest first.')] = "id",
) -> Response:
    caller = caller_of(request)
    page = partial(caller.memory.sessions, user, limit=limit, after=after)
    return answer(await caller.read(page, query=query, order=order))


@router.get(_SESSION, response_model=Session, openapi_extra=needs("read"))
async def get_session(request: Request, user: UserId, session: SessionId) -> Response:
    caller = caller_of(request)
    return answer(await caller.read(caller.memory.session, user, session))


@router.get("/users/{user}/progress", response_model=Progress, openapi_extra=needs("read"))
async def progress(request: Request, user: UserId) -> Response:
    """How many of the user's messages are not embedded."""
    caller = caller_of(request)
    return answer(await caller.read(caller.memory.progress, user))


@router.get(
    "/users/{user}/export",
    response_class=StreamingResponse,
    responses={200: {"content": {_LINES: {}}}},
    openapi_extra=needs("read"),
)
async def export(request: Request, user: UserId) -> Response:
    """JSON Lines: one message a line, with its `session`."""
    caller = caller_of(request)
    messages = await caller.read(caller.memory.export, user)

    async def chunks() -> AsyncIterator[str]:
        while chunk := await caller.read(_next_lines, messages):
            yield chunk

    return StreamingResponse(chunks(), media_type=_LINES)


@router.patch(_SESSION, response_model=Session, openapi_extra=needs("write"))
async def change_session(
    request: Request,
    user: UserId,
    session: SessionId,
    body: Annotated[SessionChange, example(title="Lunch plans", ttl="24h")],
) -> Response:
    """Sets its title, or how long it may go unused before it is erased."""
    caller = caller_of(request)
    return answer(await caller.write(caller.memory.change_session, user, session, **body.given()))


@router.patch(_MESSAGE, response_model=StoredMessage, openapi_extra=needs("write"))
async def correct_message(
    request: Request,
    user: UserId,
    id: MessageId,
    body: Annotated[Correction, example(content="I'm allergic to walnuts.")],
    wait: _Wait = False,
) -> Response:
    """Changes that message alone, in its place. The old wording is erased."""
    caller = caller_of(request)
    require_for_messages(request, [await caller.read(caller.memory.message, user, id)])
    pool = caller.service.pools.embed if wait else caller.service.pools.write
    metadata = (body.metadata or {}) if "metadata" in body.given() else None
    correct = partial(caller.memory.correct, user, id, body.content, metadata=metadata, wait=wait)
    return answer(await caller.run(pool, correct))


@router.post("/users/{user}/forget", response_model=Mentions | Deleted, openapi_extra=needs("read"))
async def forget(
    request: Request, user: UserId, body: Annotated[ForgetRequest, example(query="my allergy")]
) -> Response:
    """`query` shows what bears on a subject, and erases nothing. `ids` erases, all or none."""
    caller = caller_of(request)
    if body.query:
        return answer(await caller.find(caller.memory.mentions, user, body.query))
    require(request, "write")
    return answer(Deleted(deleted=await caller.write(caller.memory.forget, user, body.ids or [])))


@router.delete(_MESSAGE, response_model=Deleted, openapi_extra=needs("write"))
async def forget_message(request: Request, user: UserId, id: MessageId) -> Response:
    caller = caller_of(request)
    return answer(Deleted(deleted=await caller.write(caller.memory.forget_message, user, id)))


@router.delete(_SESSION, response_model=Deleted, openapi_extra=needs("write"))
async def forget_session(request: Request, user: UserId, session: SessionId) -> Response:
    caller = caller_of(request)
    deleted = await caller.write(caller.memory.forget_session, user, session)
    return answer(Deleted(deleted=deleted))


@router.delete("/users/{user}", response_model=Deleted, openapi_extra=needs("write"))
async def forget_user(request: Request, user: UserId) -> Response:
    """Erases all that the user has, and revokes their keys."""
    caller = caller_of(request)
    return answer(Deleted(deleted=await caller.write(caller.memory.forget_user, user)))


def _next_lines(messages: Iterator[StoredMessage]) -> str:
    return "".join(message.to_line() for message in itertools.islice(messages, 50))
