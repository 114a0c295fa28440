"""Reads the user and the session from the headers of a chat UI that has one URL for everyone."""

import re

from fastapi import Request
from starlette.exceptions import HTTPException

from longrecall.api.service import service_of
from longrecall.errors import InvalidInput
from longrecall.fields import Id, checked

_UNFILLED = re.compile(r".*(\{\{|\$\{).*|undefined|null|None|")
"""A UI sends these when it has no value. Taken for an id, one would be shared by all its users."""


def named_user(request: Request) -> str | None:
    return _id_in(request, service_of(request).settings.user_header)


def named_session(request: Request) -> str | None:
    return _id_in(request, service_of(request).settings.session_header)


def _id_in(request: Request, header: str) -> str | None:
    values: set[str] = {each.strip(" \t") for each in request.state.sent_headers.getlist(header)}
    if len(values) > 1:
        raise HTTPException(400, f"{header} was sent twice, with different values. Send it once.")
    if not values or _UNFILLED.fullmatch(value := values.pop()):
        return None
    try:
        id: str = checked(Id, value.encode("latin-1").decode(), header)
    except UnicodeError:
        raise HTTPException(400, f"{header} is not UTF-8 text. Send it as UTF-8.") from None
    except InvalidInput as error:
        raise HTTPException(400, str(error)) from None
    return id
