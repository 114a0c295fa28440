"""Counts the values in JSON, since memory and time go by those more than by bytes."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel

from longrecall import limits

TOO_MANY_VALUES = f"holds over {limits.VALUES:,} JSON values; send it in smaller parts"

_CHUNK_BYTES = 2**18
_NOT_SYNTAX = bytes(set(range(256)) - set(b'",[]{}'))
_SCALARS = frozenset({str, int, float, bool, type(None)})


class JsonScanner:
    """Reads UTF-8 JSON piece by piece, and builds nothing."""

    def __init__(self) -> None:
        self.values = 0
        """How many lie within lists and objects so far. An empty list or object adds one more."""
        self._in_string = self._escaped = False

    def feed(self, piece: bytes | bytearray) -> bytes:
        """Reads the next piece of JSON, and returns its brackets and commas outside strings."""
        text = (b"\\" * self._escaped + piece).replace(b"\\\\", b"")
        self._escaped = text.endswith(b"\\")
        # Dropping two quotes that meet leaves all else on its side, and saves most of the splits.
        marks = text.replace(b'\\"', b"").translate(None, _NOT_SYNTAX).replace(b'""', b"")
        runs = marks.split(b'"')
        syntax = b"".join(runs[self._in_string :: 2])
        self._in_string ^= len(runs) % 2 == 0
        self.values += len(syntax.translate(None, b"]}"))
        return syntax


def count_values(text: bytes | bytearray) -> int:
    """Stops once it is past the limit. Other threads run between its chunks."""
    scanner = JsonScanner()
    for at in range(0, len(text), _CHUNK_BYTES):
        scanner.feed(text[at : at + _CHUNK_BYTES])
        if scanner.values > limits.VALUES:
            break
    return scanner.values


def check_values(value: object) -> None:
    """The same limit, for values that were never text. Raises ValueError."""
    count, waiting = 0, [value]
    while waiting:
        inner = _inner(waiting.pop())
        if (count := count + len(inner)) > limits.VALUES:
            raise ValueError(f"the request {TOO_MANY_VALUES}")
        waiting += [each for each in inner if type(each) not in _SCALARS]


def _inner(value: object) -> Collection[Any]:
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, list | tuple | set):
        return value
    if isinstance(value, BaseModel):
        given = [held for name, held in vars(value).items() if name in value.model_fields_set]
        return [*given, *(value.model_extra or {}).values()]
    return ()
