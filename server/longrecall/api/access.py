"""The one place that decides what a key may do."""

import hmac
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from longrecall.api.service import service_of
from longrecall.errors import Forbidden, Unauthorized
from longrecall.messages import INSTRUCTING_ROLES, Message
from longrecall.results import Key

Need = Literal["read", "write", "llm", "system", "admin"]

_REFUSALS: dict[Need, str] = {
    "write": "This key is read-only.",
    "llm": "This key may not use the language model. Make one with --llm.",
    "system": "This key may not write system or developer messages. Make one with --system.",
    "admin": "This call needs the admin key.",
}


def permits(key: Key | None, need: Need) -> bool:
    """`key` is None for the admin key."""
    if key is None:
        return True
    return {
        "read": True,
        "write": not key.read_only,
        "llm": key.llm,
        "system": key.system,
        "admin": False,
    }[need]


def may(request: Request, need: Need) -> bool:
    return permits(request.state.key, need)


def require(request: Request, need: Need) -> None:
    if not may(request, need):
        raise Forbidden(_REFUSALS[need])


def require_for_messages(request: Request, messages: Iterable[Message]) -> None:
    if any(message.role in INSTRUCTING_ROLES for message in messages):
        require(request, "system")


def needs(need: Need) -> dict[str, Any]:
    """A route's `openapi_extra`. A route without it is for the admin key alone."""
    return {"x-needs": need}


def guarded_router(tag: str) -> APIRouter:
    return APIRouter(prefix="/v1", tags=[tag], route_class=_GuardedRoute)


class _GuardedRoute(APIRoute):
    """Checks the key before the body is read, which a FastAPI dependency would not."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        need: Need = (self.openapi_extra or {}).get("x-needs", "admin")

        async def guarded(request: Request) -> Response:
            key = request.state.key = await _identify(request)
            require(request, need)
            if key and request.path_params.get("user") != key.user:
                raise Forbidden("This key is bound to another user.")
            return await handle(request)

        return guarded


async def _identify(request: Request) -> Key | None:
    service = service_of(request)
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not (secret := secret.strip()):
        raise Unauthorized("Send `Authorization: Bearer KEY`. `longrecall key` prints the key.")
    await service.started()
    if hmac.compare_digest(secret.encode("latin-1"), service.admin_key.encode()):
        return None
    if key := await service.read(service.memory.keys.find, secret):
        return key
    raise Unauthorized("This key is unknown or revoked. `longrecall key` prints the admin key.")
