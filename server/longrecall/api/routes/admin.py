"""Routes for whoever runs the server: keys, status, health and metrics."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from longrecall.api.access import guarded_router, needs
from longrecall.api.caller import Caller, caller_of
from longrecall.api.routes.parameters import example
from longrecall.api.service import answer, service_of
from longrecall.changes import KeyRequest
from longrecall.errors import Unavailable
from longrecall.fields import Id
from longrecall.results import Identity, Keys, NewKey, Status

router = guarded_router("Operating")
probes = APIRouter(tags=["Operating"])


@router.get("/status", response_model=Status)
async def status(request: Request) -> Response:
    caller = caller_of(request)
    return answer(await caller.read(caller.memory.status))


@router.get("/whoami", response_model=Identity, openapi_extra=needs("read"))
async def whoami(request: Request) -> Response:
    """What the calling key is."""
    key = request.state.key
    user, read_only = (key.user, key.read_only) if key else (None, False)
    return answer(Identity(admin=key is None, user=user, read_only=read_only))


@router.post("/keys", status_code=201, response_model=NewKey)
async def create_key(
    request: Request, body: Annotated[KeyRequest, example(user="ana", read_only=True)]
) -> Response:
    """A key that is good for one user only."""
    caller = caller_of(request)
    return answer(await caller.write(caller.memory.keys.create, **body.given()), 201)


@router.get("/keys", response_model=Keys)
async def list_keys(request: Request, user: Id | None = None) -> Response:
    caller = caller_of(request)
    return answer(Keys(keys=await caller.read(caller.memory.keys.list, user)))


@router.delete("/keys/{key}", status_code=204)
async def revoke_key(request: Request, key: Id) -> None:
    caller = caller_of(request)
    await caller.write(caller.memory.keys.revoke, key)


@probes.get("/healthz")
async def health() -> dict[str, str]:
    """Answers while the process lives."""
    return {"status": "alive"}


@probes.get("/readyz")
async def readiness(request: Request) -> dict[str, str]:
    """200 once the model is warm and the stores answer."""
    caller = _probe_caller(request)
    await caller.read(caller.memory.check)
    return {"status": "ready"}


@probes.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    caller, found = _probe_caller(request), None
    with suppress(Unavailable):
        found = await caller.read(caller.memory.status)
    return Response(request.app.state.metrics.render(found), media_type=CONTENT_TYPE_LATEST)


def _probe_caller(request: Request) -> Caller:
    """Gives each probe its own share of the thread pool, under its path, which no user can have."""
    return Caller(service_of(request), request.scope["path"])
