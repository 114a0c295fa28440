"""Serves the web page, and the one call that only the page needs."""

import re
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from longrecall.api.access import guarded_router, may, needs
from longrecall.api.caller import caller_of
from longrecall.api.routes.parameters import UserId
from longrecall.api.service import answer
from longrecall.errors import NotFound
from longrecall.messages import INSTRUCTING_ROLES, ChatMessage, Message
from longrecall.prompt.message import PromptMessage
from longrecall.requests import RecallRequest
from longrecall.results import Recall
from longrecall.text.tokens import count_tokens

router = APIRouter(include_in_schema=False)
_calls = guarded_router("Page")

_FILES = {path.name: path for path in (Path(__file__).parents[2] / "web").glob("*.*")}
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


class Share(BaseModel):
    kind: Literal["system", "facts", "recalled", "turns"]
    tokens: int
    facts: int = 0
    """Of a message with recalled passages, the tokens of the facts that stand ahead of them."""
    beside: int = 0
    """Of the message that holds the recall's `context`, the tokens that are not part of that."""


class Preview(BaseModel):
    recall: Recall
    shares: list[Share]
    """One for each message of the prompt."""


@router.get("/")
def page() -> Response:
    return page_file("index.html")


@router.get("/web/{name}")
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
        shares = [_share(message, found.context) for message in found.messages]
        return Preview(recall=found, shares=shares)

    return answer(await caller.find(recall_and_count))


def _share(message: ChatMessage, block: str) -> Share:
    tokens = PromptMessage(message).tokens
    if message["role"] in INSTRUCTING_ROLES:
        return Share(kind="system", tokens=tokens)
    if block and block in Message.model_validate(message).text:
        beside = 0 if message["content"] == block else tokens - count_tokens(block)
        frame = _FACT_FRAME.match(block)
        if frame and frame[0] == block:
            return Share(kind="facts", tokens=tokens, beside=beside)
        facts = count_tokens(frame[0]) if frame else 0
        return Share(kind="recalled", tokens=tokens, facts=facts, beside=beside)
    return Share(kind="turns", tokens=tokens)


router.include_router(_calls)
