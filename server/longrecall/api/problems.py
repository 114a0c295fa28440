"""Every error as application/problem+json (RFC 9457)."""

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

MEDIA_TYPE = "application/problem+json"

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


def problem_of(error: LongrecallError) -> JSONResponse:
    headers = {}
    if isinstance(error, Unavailable):
        headers["Retry-After"] = "2"
    if isinstance(error, Unauthorized):
        headers["WWW-Authenticate"] = "Bearer"
    return _problem(error.status, str(error), type(error).__name__, headers, **error.facts)


def answer_errors_as_problems(app: FastAPI) -> None:
    @app.exception_handler(LongrecallError)
    async def ours(request: Request, error: LongrecallError) -> JSONResponse:
        return problem_of(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        faults = [each | {"loc": each["loc"][1:] or each["loc"]} for each in error.errors()[:3]]
        return problem_of(InvalidInput(describe_faults(faults)))

    @app.exception_handler(ClientDisconnect)
    async def left(request: Request, error: ClientDisconnect) -> JSONResponse:
        return problem_of(InvalidInput("The connection closed before the body was whole."))

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> JSONResponse:
        status = error.status_code
        code = "NotFound" if status == 404 else "InvalidInput"
        return _problem(status, _DETAILS.get(status, error.detail), code, error.headers)


def _problem(
    status: int, detail: str, code: str, headers: Mapping[str, str] | None, **members: Any
) -> JSONResponse:
    problem = Problem(
        title=HTTPStatus(status).phrase, status=status, detail=detail, message=detail, code=code
    )
    return JSONResponse(
        {"type": "about:blank", **dict(problem), **members}, status, headers, MEDIA_TYPE
    )
