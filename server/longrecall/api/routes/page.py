"""Serves the web page, the API's reference, and the one call that only the page needs."""

import re
from pathlib import Path

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from longrecall.api.access import guarded_router, may, needs
from longrecall.api.caller import caller_of
from longrecall.api.routes.parameters import UserId
from longrecall.api.service import answer
from longrecall.errors import NotFound
from longrecall.messages import INSTRUCTING_ROLES
from longrecall.prompt.message import PromptMessage
from longrecall.requests import RecallRequest
from longrecall.results import Recall
from longrecall.text.tokens import count_tokens

router = APIRouter(include_in_schema=False)
_calls = guarded_router("Page")

_FOLDER = Path(__file__).parents[2] / "web"
_FILES = {path.relative_to(_FOLDER).as_posix(): path for path in _FOLDER.rglob("*.*")}
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
# The frame's tag gets a number if a fact imitates it, so the first match is its real end.
_FACT_FRAME = re.compile(r"<(facts\d*)>\n.*?</\1>\n?", re.DOTALL)


class Spent(BaseModel):
    """A prompt's tokens by what they are for. They add up to the recall's `tokens`."""

    system: int
    facts: int
    recalled: int
    turns: int
    framing: int


class Preview(BaseModel):
    recall: Recall
    tokens: list[int]
    """Of each message of the prompt."""
    spent: Spent


@router.get("/")
def page() -> Response:
    return page_file("index.html")


@router.get("/docs")
def reference() -> Response:
    return page_file("docs.html")


@router.get("/web/{name:path}")
def page_file(name: str) -> Response:
    if not (path := _FILES.get(name)):
        raise NotFound("The page has no such file.")
    return Response(path.read_bytes(), headers=_HEADERS, media_type=_TYPES.get(path.suffix))


@_calls.post("/users/{user}/preview", openapi_extra=needs("read"))
async def preview(request: Request, user: UserId, body: RecallRequest) -> Response:
    """Runs a recall, and also says how many tokens each part of the prompt took."""
    caller = caller_of(request)

    def recall_and_count() -> Preview:
        found = caller.memory.recall(user, llm=may(request, "llm"), **body.given())
        tokens = [PromptMessage(message).tokens for message in found.messages]
        return Preview(recall=found, tokens=tokens, spent=_spent(found, tokens))

    return answer(await caller.find(recall_and_count))


def _spent(recall: Recall, tokens: list[int]) -> Spent:
    counted = zip(recall.messages, tokens, strict=True)
    system = sum(count for message, count in counted if message.get("role") in INSTRUCTING_ROLES)
    memory, frame = count_tokens(recall.context), _FACT_FRAME.match(recall.context)
    facts = count_tokens(frame[0]) if frame else 0
    # Facts and passages stand inside a user message, which may be a turn too.
    turns = sum(tokens) - system - memory if recall.recent else 0
    framing = recall.tokens - system - memory - turns
    return Spent(system=system, facts=facts, recalled=memory - facts, turns=turns, framing=framing)


router.include_router(_calls)
