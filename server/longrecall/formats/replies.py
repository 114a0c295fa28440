"""What the replies of all formats share, whole or streamed."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import StringIO
from typing import Any

from longrecall.errors import InvalidInput, UpstreamError
from longrecall.messages import Message

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, InvalidInput)


class StreamedReply(ABC):
    """Gathers a reply from server-sent events. An event that it cannot read is passed over."""

    def __init__(self) -> None:
        self.finished = False
        self.failed = False

    def read(self, line: bytes) -> None:
        if not (self.finished or self.failed) and line.startswith(b"data:"):
            with suppress(*MALFORMED):
                self._read(line.removeprefix(b"data:").strip())

    def message(self) -> Message | None:
        """Returns what has come so far, marked as interrupted unless it is complete."""
        with suppress(*MALFORMED):
            reply = self._so_far()
            if self.finished:
                return reply
            if reply.content or reply.tool_calls or any((reply.model_extra or {}).values()):
                return reply.model_copy(update={"interrupted": True})
        return None

    @abstractmethod
    def _read(self, data: bytes) -> None: ...

    @abstractmethod
    def _so_far(self) -> Message: ...


def extend(fields: dict[str, Any], name: str, piece: str) -> None:
    """Adds to a text that comes in pieces, in linear time. `settled` makes it a string again."""
    if not isinstance(known := fields.get(name), StringIO):
        fields[name] = StringIO(newline="")
        fields[name].write(known if isinstance(known, str) else "")
    fields[name].write(piece)


def settled(value: Any) -> Any:
    """Returns plain JSON values."""
    text = json.dumps(value, ensure_ascii=False, default=StringIO.getvalue)
    # A stream may split a character's two halves between events, or end after the first.
    return json.loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


@contextmanager
def expecting(kind: str, flag: str) -> Iterator[None]:
    try:
        yield
    except MALFORMED:
        raise UpstreamError(
            f"The answer of the language model's server is no {kind}. Check {flag}."
        ) from None
