"""Routes that list, add, change and dismiss what is known of a user."""

from typing import Annotated

from fastapi import Path, Request, Response

from longrecall.api.access import guarded_router, needs
from longrecall.api.caller import caller_of
from longrecall.api.routes.parameters import After, Limit, UserId, example
from longrecall.api.service import answer
from longrecall.changes import FactChange, FactRequest
from longrecall.fields import Id
from longrecall.results import Deleted, Fact, FactPage

router = guarded_router("Facts")

_FACTS = "/users/{user}/facts"
_FactId = Annotated[Id, Path(openapi_examples={"example": {"value": "fact-1f0c5e9a7b3d2468"}})]


@router.get(_FACTS, response_model=FactPage, openapi_extra=needs("read"))
async def list_facts(
    request: Request, user: UserId, limit: Limit = 100, after: After = None
) -> Response:
    """What is known of the user, and their standing instructions, oldest first."""
    caller = caller_of(request)
    return answer(await caller.read(caller.memory.facts.list, user, limit=limit, after=after))


@router.post(_FACTS, status_code=201, response_model=Fact, openapi_extra=needs("write"))
async def add_fact(
    request: Request,
    user: UserId,
    body: Annotated[FactRequest, example(text="Answer in metric units.", kind="instruction")],
) -> Response:
    """Adds a fact. A pinned one is in every prompt that has facts."""
    caller = caller_of(request)
    return answer(await caller.write(caller.memory.facts.add, user, **body.given()), 201)


@router.patch(_FACTS + "/{id}", response_model=Fact, openapi_extra=needs("write"))
async def change_fact(
    request: Request, user: UserId, id: _FactId, body: Annotated[FactChange, example(pinned=True)]
) -> Response:
    """Changes the fields that are given. The fact's messages stay as they are."""
    caller = caller_of(request)
    return answer(await caller.write(caller.memory.facts.change, user, id, **body.given()))


@router.delete(_FACTS + "/{id}", response_model=Deleted, openapi_extra=needs("write"))
async def dismiss_fact(request: Request, user: UserId, id: _FactId) -> Response:
    """Takes the fact out of every list and prompt for good. Its messages stay."""
    caller = caller_of(request)
    return answer(Deleted(deleted=await caller.write(caller.memory.facts.dismiss, user, id)))
