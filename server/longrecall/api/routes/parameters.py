"""The parts of a path and query that several routes take, with the examples that /docs runs."""

from typing import Annotated, Any

from fastapi import Body, Path, Query

from longrecall import limits
from longrecall.fields import Id

UserId = Annotated[Id, Path(openapi_examples={"example": {"value": "ana"}})]
SessionId = Annotated[Id, Path(openapi_examples={"example": {"value": "monday"}})]
MessageId = Annotated[Id, Path(openapi_examples={"example": {"value": "m1"}})]
Limit = Annotated[int, Query(ge=1, le=limits.PAGE)]
After = Annotated[str | None, Query(description='The "next" of the page before.')]


def example(**body: Any) -> Any:
    return Body(openapi_examples={"example": {"value": body}})
