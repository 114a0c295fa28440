"""Reads JSON and JSON Lines of any size, one conversation or message at a time."""

import io
import itertools
import json
import re
import tempfile
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import IO, Any, NamedTuple

from longrecall import limits
from longrecall.errors import InvalidInput, TooLarge
from longrecall.importers.files import head_of, reading
from longrecall.importers.report import Imported
from longrecall.importers.spool import Spool
from longrecall.sizes import JsonScanner, count_values

_SPOOLED = {("messages", "["), ("chat_messages", "["), ("mapping", "{")}
"""The members that make a conversation long, and how each begins."""

_CHUNK = 2**18
_WHOLE_OBJECT = 2**19
"""A record of up to this many characters is safe to parse without measuring it first."""
_MIN_MESSAGE_CHARACTERS = 24
_MAX_SHORT_RECORDS = 1000
_DEPTH_STEPS = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1, ord(","): 0}
_MAX_TOKEN_CHARACTERS = 16
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_DECODER = json.JSONDecoder(strict=False)


class Record(NamedTuple):
    location: str
    value: Any
    array: int = 0
    """Which top-level array it is an item of. The lines of JSON Lines are in none."""


class _Broken(InvalidInput):
    """The text is not JSON."""


class _Long(Exception):
    """A value is so long that it must be measured before it is parsed."""


class _Size:
    """Limits what is in memory at once: one message, or a conversation's other fields."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._bytes = self._values = 0

    def add(self, size: int, values: int) -> None:
        self._bytes += size
        self._values += values
        if self._bytes > limits.BODY_BYTES or self._values > limits.VALUES:
            raise TooLarge(
                f"{self._location}: one record is over {limits.BODY_BYTES // 2**20} MiB or "
                f"{limits.VALUES:,} JSON values. Split it, or remove it."
            )


def records(file: IO[bytes], name: str, report: Imported) -> Iterator[Record]:
    """The items of each top-level array, and every other top-level value.

    A long conversation's messages come as a Spool, which lasts until the next record is taken.
    """
    with reading(name), closing(_Text(file, name)) as text:
        if not text.peek():
            raise InvalidInput(f"{name} is empty. If an export wrote it, run that again.")
        while first := text.peek():
            if first == "[":
                yield from text.array()
                continue
            location = text.location()
            try:
                yield from text.record(0)
            except _Broken as error:
                # A broken line of JSON Lines costs only itself.
                if not text.skip_line():
                    raise
                report.refuse(location, error.facts["cause"])


class _Text:
    """Parses a JSON file incrementally, holding only a window of its text."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file = io.TextIOWrapper(file, json.detect_encoding(head_of(file)))
        self._name = name
        self._window, self._at = "", 0
        self._line, self._column = 1, 1
        self._passed = self._item_began = self._short_items = self._arrays = 0

    def close(self) -> None:
        self._file.close()

    def location(self) -> str:
        column = f", column {self._column}" if self._column > 80 else ""
        return f"{self._name}, line {self._line}{column}"

    def peek(self) -> str:
        """Moves to the next character that is not white space. At the end that is ""."""
        while True:
            self._move(_SPACE.match(self._window, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._window) or not self._read_more():
                return self._window[self._at : self._at + 1]

    def array(self, *, nested: bool = False) -> Iterator[Record]:
        number = self._arrays = self._arrays + 1
        for _ in self._each_item("]"):
            yield from self.record(number, nested=nested)

    def record(self, array: int, *, nested: bool = False) -> Iterator[Record]:
        """Yields the next value. If it has a long list of `conversations`, those come first."""
        self._count_item()
        location = self.location()
        try:
            value = self._short_value()
        except _Long:
            pass
        else:
            yield Record(location, value, array)
            return
        with tempfile.TemporaryFile() as file:
            if self.peek() == "{":
                value = yield from self._long_object(location, file, nested)
            elif self.peek() == "[":
                value = {"messages": Spool(file, self._items())}
            else:
                value = self._value()
            yield Record(location, value, array)

    def skip_line(self) -> bool:
        """Moves to the next line, if a JSON object begins there."""
        while (end := self._window.find("\n", self._at)) < 0:
            self._move(len(self._window))
            if not self._read_more():
                return False
        self._move(end)
        return self.peek() == "{" and self._column == 1

    def _each_item(self, closing: str) -> Iterator[None]:
        """Stops at each item of the array or object that begins here."""
        self._move(self._at + 1)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._expect(",")
        self._move(self._at + 1)

    def _long_object(
        self, location: str, file: IO[bytes], nested: bool
    ) -> Generator[Record, None, dict[str, Any]]:
        """Spools the messages, because fields after them, such as the session, are needed first."""
        members: dict[str, Any] = {}
        size = _Size(location)
        for number, _ in enumerate(self._each_item("}")):
            if number == limits.FIELDS:
                raise TooLarge(
                    f"{location}: one record has over {limits.FIELDS:,} fields. Split it."
                )
            key = self._key(size)
            if (key, self.peek()) in _SPOOLED:
                members[key] = Spool(file, self._pairs() if key == "mapping" else self._items())
            elif (key, self.peek()) == ("conversations", "[") and not nested:
                yield from self.array(nested=True)
                members[key] = []
            else:
                members[key] = self._value(size)
        return members

    def _items(self) -> Iterator[tuple[str, Any]]:
        for _ in self._each_item("]"):
            self._count_item()
            yield self.location(), self._value()

    def _pairs(self) -> Iterator[tuple[str, Any]]:
        for _ in self._each_item("}"):
            self._count_item()
            yield self._key(), self._value()

    def _key(self, size: _Size | None = None) -> str:
        key = str(self._value(size))
        self._expect(":")
        self.peek()
        return key

    def _count_item(self) -> None:
        """Gives up on a run of tiny items, since refusing millions of `{}` takes minutes."""
        short = self._passed - self._item_began < _MIN_MESSAGE_CHARACTERS
        self._item_began, self._short_items = self._passed, self._short_items + 1 if short else 0
        if self._short_items > _MAX_SHORT_RECORDS:
            raise InvalidInput(
                f"{self.location()}: {_MAX_SHORT_RECORDS:,} records in a row are too short to be "
                "chat messages, so the rest was not read. Remove them."
            )

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise self._broken(f"Expecting {character!r} delimiter", self._at)
        self._move(self._at + 1)

    def _value(self, size: _Size | None = None) -> Any:
        """Parses the next value, and adds it to `size`, the total of the object that holds it."""
        began = self._passed
        try:
            value = self._short_value()
        except _Long:
            self._read_to_end_of_value(size or _Size(self.location()))
        else:
            if size:
                text = self._window[self._at - (self._passed - began) : self._at].encode()
                size.add(len(text), count_values(text))
            return value
        try:
            value, end = self._decode()
        except json.JSONDecodeError as error:
            raise self._broken(error.msg.removesuffix(" at"), error.pos) from None
        self._move(end)
        self._window, self._at = self._window[end:], 0
        return value

    def _read_to_end_of_value(self, size: _Size) -> None:
        """Reads and measures a value's text, so that one that is too large is never parsed."""
        scanner, depth = JsonScanner(), 0
        pieces = [self._window[self._at :]]
        while pieces[-1]:
            text, before = pieces[-1].encode(), scanner.values
            steps = [_DEPTH_STEPS[mark] for mark in scanner.feed(text)]
            depths = list(itertools.accumulate(steps, initial=depth))
            if steps and min(depths[1:]) <= 0:
                break
            size.add(len(text), scanner.values - before)
            depth = depths[-1]
            pieces.append(self._read())
        self._window, self._at = "".join(pieces), 0

    def _short_value(self) -> Any:
        while True:
            try:
                value, end = self._decode()
            except json.JSONDecodeError as error:
                near_end = error.pos > len(self._window) - _MAX_TOKEN_CHARACTERS
                cut_off = near_end or error.msg.startswith("Unterminated")
                if not (cut_off and self._read_more()):
                    raise self._broken(error.msg.removesuffix(" at"), error.pos) from None
            else:
                # A number at the window's edge may go on.
                if end <= len(self._window) - _MAX_TOKEN_CHARACTERS or not self._read_more():
                    self._move(end)
                    return value

    def _decode(self) -> tuple[Any, int]:
        try:
            return _DECODER.raw_decode(self._window, self._at)
        except json.JSONDecodeError:
            raise
        except (RecursionError, ValueError):
            raise self._broken("Nested too deep, or a number is too long", self._at) from None

    def _read_more(self) -> bool:
        if len(self._window) - self._at > _WHOLE_OBJECT:
            raise _Long
        if more := self._read():
            self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)

    def _read(self) -> str:
        try:
            return self._file.read(_CHUNK)
        except UnicodeError:
            raise InvalidInput(
                f"{self._name} is not UTF-8 text, at or after line {self._line}. Save it as UTF-8."
            ) from None

    def _position(self, at: int) -> tuple[int, int]:
        if lines := self._window.count("\n", self._at, at):
            return self._line + lines, at - self._window.rindex("\n", self._at, at)
        return self._line, self._column + at - self._at

    def _move(self, at: int) -> None:
        self._passed += at - self._at
        (self._line, self._column), self._at = self._position(at), at

    def _broken(self, cause: str, at: int) -> _Broken:
        line, column = self._position(at)
        if at >= len(self._window):
            cause = "The file ends too early"
        cause = f"not JSON. {cause}"
        return _Broken(f"{self._name}, line {line}, column {column}: {cause}.", cause=f"{cause}.")
