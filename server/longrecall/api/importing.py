"""The route that imports a file."""

import tempfile
from collections.abc import Sequence
from typing import Annotated

from fastapi import Query, Request, Response

from longrecall.api.access import guarded_router, needs, require_for_messages
from longrecall.api.parameters import UserId
from longrecall.api.service import service_of
from longrecall.errors import InvalidInput
from longrecall.importers import Imported, Importer
from longrecall.messages import Message
from longrecall.results import Added

router = guarded_router("Messages")

_EXAMPLE = {"example": {"value": [{"role": "user", "content": "My kayak is red."}]}}
_FORMS = {
    "application/json": {"examples": _EXAMPLE},
    "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
}
_BODY = {"requestBody": {"required": True, "content": _FORMS}}


@router.post("/users/{user}/import", response_model=Imported, openapi_extra=needs("write") | _BODY)
async def import_file(
    request: Request,
    user: UserId,
    name: Annotated[str, Query(max_length=256, description="The file's name.")] = "upload",
) -> Response:
    """The body is a ChatGPT or Claude export, zipped or not, or a list of messages.

    If it cannot be read to its end, the problem's `imported` says what was stored until then.
    """
    service = service_of(request)

    def add(session: str, messages: Sequence[Message]) -> Added:
        require_for_messages(request, messages)
        return service.memory.add(user, session, messages)

    importer = Importer(add)
    with tempfile.TemporaryFile() as spool:
        async for chunk in request.stream():
            await service.wait(spool.write, chunk)
        spool.seek(0)
        await service.wait(importer.read_file, spool, name)
    report = importer.report
    request.state.counts = {"messages": report.added, "duplicates": report.duplicates}
    if report.unreadable:
        raise InvalidInput(" ".join(report.unreadable[:3]), imported=report.model_dump())
    return Response(report.model_dump_json(), media_type="application/json")
