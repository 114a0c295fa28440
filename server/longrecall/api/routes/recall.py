"""Routes that search and recall."""

from typing import Annotated

from fastapi import Request, Response

from longrecall.api.access import guarded_router, may, needs
from longrecall.api.caller import caller_of
from longrecall.api.routes.parameters import UserId, example
from longrecall.api.service import answer
from longrecall.requests import RecallRequest, SearchRequest
from longrecall.results import Hits, Recall

router = guarded_router("Recall")


@router.post("/users/{user}/recall", response_model=Recall, openapi_extra=needs("read"))
async def recall(
    request: Request,
    user: UserId,
    body: Annotated[RecallRequest, example(query="What should I not eat?", budget=1000)],
) -> Response:
    """A prompt that is ready to send: relevant past messages and recent turns, within a budget."""
    caller = caller_of(request)
    found = await caller.find(caller.memory.recall, user, llm=may(request, "llm"), **body.given())
    request.state.counts = {"tokens": found.tokens, "budget": found.budget}
    return answer(found)


@router.post("/users/{user}/search", response_model=Hits, openapi_extra=needs("read"))
async def search(
    request: Request,
    user: UserId,
    body: Annotated[SearchRequest, example(query="allergies", top_k=5)],
) -> Response:
    """The best messages, best first, however weak the match."""
    caller = caller_of(request)
    return answer(Hits(hits=await caller.find(caller.memory.search, user, **body.given())))
