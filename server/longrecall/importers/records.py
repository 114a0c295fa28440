"""Reads JSON and JSON Lines of any size, one conversation or message at a time."""

import io
import json
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

from longrecall.errors import InvalidInput, TooLarge
from longrecall.importers.files import head_of, reading
from longrecall.importers.report import Imported

LISTS = ("messages", "conversations")
"""The members of an object that may be too large to hold. Those come as iterators of records."""

_CHUNK = 2**20
_WHOLE_OBJECT = 8 * 2**20
_LONGEST_RECORD = 256 * 2**20
_LONGEST_TOKEN = 16
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_DECODER = json.JSONDecoder(strict=False)


class Record(NamedTuple):
    place: str
    value: Any
    array: int = 0
    """Which top-level array it is an item of. The lines of JSON Lines are in none."""


class _Broken(InvalidInput):
    """The text is not JSON."""


def records(file: IO[bytes], name: str, report: Imported) -> Iterator[Record]:
    """The items of each top-level array, and every other top-level value."""
    with reading(name):
        text, arrays = _Text(file, name), 0
        if not text.peek():
            raise InvalidInput(f"{name} is empty. If an export wrote it, run that again.")
        while first := text.peek():
            if first == "[":
                arrays += 1
                yield from (record._replace(array=arrays) for record in text.items())
                continue
            place = text.place()
            try:
                value = text.top_value()
            except _Broken as error:
                # A broken line of JSON Lines costs only itself.
                if not text.skip_line():
                    raise
                report.refuse(place, error.facts["cause"])
            else:
                yield Record(place, value)


class _Text:
    """A window on the file that moves forward."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file = io.TextIOWrapper(file, json.detect_encoding(head_of(file)))
        self._name = name
        self._window, self._at = "", 0
        self._line, self._column = 1, 1

    def place(self) -> str:
        column = f", column {self._column}" if self._column > 80 else ""
        return f"{self._name}, line {self._line}{column}"

    def peek(self) -> str:
        """Moves to the next character that is not white space. At the end that is ""."""
        while True:
            self._move(_SPACE.match(self._window, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._window) or not self._read_more():
                return self._window[self._at : self._at + 1]

    def top_value(self) -> Any:
        if self.peek() != "{":
            return self._value()
        try:
            return self._value(_WHOLE_OBJECT)
        except TooLarge:
            return dict(self._member() for _ in self._turns("}"))

    def items(self) -> Iterator[Record]:
        return (Record(self.place(), self._value()) for _ in self._turns("]"))

    def skip_line(self) -> bool:
        """Moves to the next line, if a JSON object begins there."""
        while (end := self._window.find("\n", self._at)) < 0:
            self._move(len(self._window))
            if not self._read_more():
                return False
        self._move(end)
        return self.peek() == "{" and self._column == 1

    def _turns(self, closing: str) -> Iterator[None]:
        """Stops at each item of the array or object that begins here."""
        self._move(self._at + 1)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._expect(",")
        self._move(self._at + 1)

    def _member(self) -> tuple[str, Any]:
        key = str(self._value())
        self._expect(":")
        return key, _spooled(self.items()) if self.peek() == "[" and key in LISTS else self._value()

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise self._broken(f"Expecting {character!r} delimiter", self._at)
        self._move(self._at + 1)

    def _value(self, longest: int = _LONGEST_RECORD) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._window, self._at)
            except json.JSONDecodeError as error:
                near_end = error.pos > len(self._window) - _LONGEST_TOKEN
                cut_off = near_end or error.msg.startswith("Unterminated")
                if cut_off and len(self._window) - self._at > longest:
                    raise TooLarge(
                        f"{self.place()}: one record is over {longest // 2**20} MiB. Split it."
                    ) from None
                if not (cut_off and self._read_more()):
                    raise self._broken(error.msg.removesuffix(" at"), error.pos) from None
            except (RecursionError, ValueError):
                raise self._broken("Nested too deep, or a number is too long", self._at) from None
            else:
                # A number at the window's edge may go on.
                if end <= len(self._window) - _LONGEST_TOKEN or not self._read_more():
                    self._move(end)
                    return value

    def _read_more(self) -> bool:
        try:
            more = self._file.read(max(_CHUNK, len(self._window) - self._at))
        except UnicodeError:
            raise InvalidInput(
                f"{self._name} is not UTF-8 text, at or after line {self._line}. Save it as UTF-8."
            ) from None
        if more:
            self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)

    def _position(self, at: int) -> tuple[int, int]:
        if lines := self._window.count("\n", self._at, at):
            return self._line + lines, at - self._window.rindex("\n", self._at, at)
        return self._line, self._column + at - self._at

    def _move(self, at: int) -> None:
        (self._line, self._column), self._at = self._position(at), at

    def _broken(self, cause: str, at: int) -> _Broken:
        line, column = self._position(at)
        if at >= len(self._window):
            cause = "The file ends too early"
        cause = f"not JSON. {cause}"
        return _Broken(f"{self._name}, line {line}, column {column}: {cause}.", cause=f"{cause}.")


def _spooled(items: Iterable[Record]) -> Iterator[Record]:
    """What follows a list, such as its session, is needed first. The list waits on the disk."""
    spool, count = tempfile.TemporaryFile(), 0  # noqa: SIM115 (closed once it is read back)
    for item in items:
        pickle.dump(item, spool)
        count += 1

    def read_back() -> Iterator[Record]:
        with spool:
            spool.seek(0)
            yield from (pickle.load(spool) for _ in range(count))

    return read_back()
