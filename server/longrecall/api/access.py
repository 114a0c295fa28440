"""The one place that decides what a key may do."""

import hmac
from collections.abc import Callable, Coroutine, Iterable
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from longrecall.api.bodies import CheckedRequest, read_body
from longrecall.api.caller import Caller
from longrecall.api.identity import named_user
from longrecall.api.service import Service, service_of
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
        kind: Any = self.body_field.field_info.annotation if self.body_field else None

        async def guarded(request: Request) -> Response:
            service, secret = service_of(request), _secret_of(request)
            key = request.state.key = await _identify(service, secret)
            require(request, need)
            user = request.path_params.get("user", "")
            if need == "llm" and not user:
                user = named_user(request) or (key.user if key else "")
            elif key and need == "read" and "user" not in request.path_params:
                user = key.user
            if key and user != key.user:
                raise Forbidden("This key is bound to another user.")
            request.state.held.enter_context(service.admitted(user))
            request.state.connection.accept_key()
            request.state.caller = Caller(service, user, secret if key else None)
            if kind:
                request = CheckedRequest(request, await read_body(request, kind))
            return await handle(request)

        return guarded


def _secret_of(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    # Anthropic's clients send it in a header of their own.
    secret = secret if scheme.lower() == "bearer" else request.headers.get("x-api-key", "")
    if not (secret := secret.strip()):
        raise Unauthorized("Send `Authorization: Bearer KEY`. `longrecall key` prints the key.")
    return secret


async def _identify(service: Service, secret: str) -> Key | None:
    await service.started()
    if hmac.compare_digest(secret.encode("latin-1"), service.admin_key.encode()):
        return None
    # The user is not known yet, so the thread pool's share is counted by key.
    if key := await service.pools.keys.run(secret, partial(service.memory.keys.find, secret)):
        return key
    raise Unauthorized("This key is unknown or revoked. `longrecall key` prints the admin key.")
