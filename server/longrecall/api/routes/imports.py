"""The route that imports a file."""

import io
import tempfile
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Query, Request, Response

from longrecall.api.access import guarded_router, needs, require_for_messages
from longrecall.api.caller import Caller, caller_of
from longrecall.api.routes.parameters import UserId
from longrecall.errors import InvalidInput, LongrecallError
from longrecall.importers import Edits, Imported, Importer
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
    restore: Annotated[bool, Query(description="Also store messages that were deleted.")] = False,
) -> Response:
    """The body is a chat program's export, an agent's log or a list of messages, zipped or not.

    If it cannot be read to its end, the problem's `imported` says what was stored until then.
    """
    caller = caller_of(request)
    service = caller.service

    def add(session: str, messages: Sequence[Message], **options: Any) -> Added:
        service.check_running()
        caller.check_key()
        require_for_messages(request, messages)
        return caller.memory.add(user, session, messages, **options)

    # An erasure of the user stops the import from here on, even while the file is still arriving.
    epoch = await caller.write(caller.memory.epoch, user)
    importer = Importer(add, edits=Edits(caller.memory, user), restore=restore, epoch=epoch)
    report = importer.report
    await service.uploads.take(user)
    try:
        with tempfile.TemporaryFile() as spool:
            async for chunk in request.stream():
                service.check_running()
                await caller.run(service.pools.bodies, spool.write, chunk)
            spool.seek(0)
            with io.BufferedReader(_Upload(spool.fileno(), caller)) as upload:
                await caller.run(service.pools.imports, importer.read_file, upload, name)
        if report.unreadable:
            raise InvalidInput(" ".join(report.unreadable[:3]))
    except LongrecallError as error:
        error.facts["imported"] = report.model_dump()
        raise
    finally:
        service.uploads.give(user)
        request.state.counts = {"messages": report.added, "duplicates": report.duplicates}
    return Response(report.model_dump_json(), media_type="application/json")


class _Upload(io.FileIO):
    """Checks for shutdown and revocation at each read, since `add` may not be called for long."""

    def __init__(self, descriptor: int, caller: Caller) -> None:
        super().__init__(descriptor, closefd=False)
        self._caller = caller

    def readinto(self, buffer: Any, /) -> int:
        self._caller.service.check_running()
        self._caller.check_key()
        return super().readinto(buffer)
