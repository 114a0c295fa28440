"""Every error as application/problem+json (RFC 9457), or in the shape of its call's protocol."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from longrecall.errors import InvalidInput, LongrecallError, Unauthorized, Unavailable
from longrecall.fields import describe_faults
from longrecall.llm.protocols import PROTOCOLS
from longrecall.messages import Format

MEDIA_TYPE = "application/problem+json"

_BASE = r"/v1/users/[^/]+(/sessions/[^/]+)?"
_CALLS: dict[Format, re.Pattern[str]] = {
    "responses": re.compile(rf"({_BASE}|/v1)/responses(/.*)?"),
    "anthropic": re.compile(rf"{_BASE}/v1/(messages|models)(/count_tokens)?|/v1/messages(/.*)?"),
}
_DETAILS = {
    404: "There is no such call. /docs lists them.",
    405: "This path does not take this method. /docs lists the calls.",
}


class Problem(BaseModel):
    title: str
    status: int
    detail: str = Field(description="The cause and the remedy.")
    message: str = Field(description="The same, where OpenAI's clients look for it.")
    code: str = Field(description="The name of the error's class in `longrecall.errors`.")


def problem_of(path: str, error: LongrecallError) -> JSONResponse:
    headers = {}
    if isinstance(error, Unavailable):
        headers["Retry-After"] = "2"
    if isinstance(error, Unauthorized):
        headers["WWW-Authenticate"] = "Bearer"
    return _problem(path, error.status, str(error), type(error).__name__, headers, error.facts)


def answer_errors_as_problems(app: FastAPI) -> None:
    @app.exception_handler(LongrecallError)
    async def ours(request: Request, error: LongrecallError) -> JSONResponse:
        return problem_of(request.scope["path"], error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        faults = [each | {"loc": each["loc"][1:] or each["loc"]} for each in error.errors()[:3]]
        return problem_of(request.scope["path"], InvalidInput(describe_faults(faults)))

    @app.exception_handler(ClientDisconnect)
    async def left(request: Request, error: ClientDisconnect) -> JSONResponse:
        return problem_of(
            request.scope["path"], InvalidInput("The connection closed before the body was whole.")
        )

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> JSONResponse:
        status = error.status_code
        code = "NotFound" if status == 404 else "InvalidInput"
        detail = _DETAILS.get(status, error.detail)
        return _problem(request.scope["path"], status, detail, code, error.headers, {})


def _problem(
    path: str,
    status: int,
    detail: str,
    code: str,
    headers: Mapping[str, str] | None,
    members: dict[str, Any],
) -> JSONResponse:
    for format, calls in _CALLS.items():
        if calls.fullmatch(path):
            body = PROTOCOLS[format].error(status, detail, {"code": code} | members)
            return JSONResponse(body, status, headers)
    problem = Problem(
        title=HTTPStatus(status).phrase, status=status, detail=detail, message=detail, code=code
    )
    return JSONResponse(
        {"type": "about:blank", **dict(problem), **members}, status, headers, MEDIA_TYPE
    )
