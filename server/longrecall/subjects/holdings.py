"""Reads all that is stored of a user: their messages, then their titles, then their facts."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from longrecall.log import Log, facts, messages, passages, sessions
from longrecall.log.facts import FactRow
from longrecall.log.users import UserRow
from longrecall.messages import Role, SortKey, StoredMessage
from longrecall.subjects.concordance import Concordance
from longrecall_embeddings import Vectors

_PAGE = 100
_NOT_TYPED = {"role", "type", "id", "tool_call_id", "longrecall_format"}
_MAX_UNBROKEN = 300


class Place(NamedTuple):
    session: str
    sort_key: SortKey
    role: Role


class Holdings:
    """Each has a number, which is that of its text in the concordance."""

    def __init__(self, log: Log, user: UserRow, pause: Callable[[], None]) -> None:
        self._log, self._user, self._pause = log, user, pause
        self.words = Concordance()
        self.messages: dict[int, Place] = {}
        self.titles: dict[int, sessions.Heading] = {}
        self.facts: dict[int, list[FactRow]] = {}
        self._read_messages()
        with log.read() as db:
            headings, rows = sessions.headings(db, user), facts.all_of(db, user)
        for heading in (each for each in headings if each.title):
            self.titles[self.words.size] = heading
            self.words.add(heading.title)
        by_id = defaultdict(list)
        for row in rows:
            by_id[row.id].append(row)
        for own in by_id.values():
            self.facts[self.words.size] = own
            self.words.add(" ".join(f"{row.text} {row.said}" for row in own))

    @cached_property
    def sessions(self) -> dict[str, list[int]]:
        """The numbers of each session's messages, in its order."""
        found = defaultdict(list)
        for number in sorted(self.messages, key=self.messages.__getitem__):
            found[self.messages[number].session].append(number)
        return found

    def nearness(self, vectors: Vectors) -> Vectors:
        """Returns, for each of these vectors, its greatest product with any part of each text."""
        found = np.zeros((self.words.size, len(vectors)), np.float32)
        number_of = {place.sort_key.sequence: n for n, place in self.messages.items()}

        def note(number: int | None, vector: bytes | None) -> None:
            if vector and number is not None:
                found[number] = np.maximum(found[number], vectors @ np.frombuffer(vector, "<f2"))

        last = 0
        while True:
            with self._log.read() as db:
                page = passages.after(db, self._user, last, _PAGE)
            if not page:
                break
            for passage in page:
                note(number_of.get(passage.sequence), passage.vector)
            last = page[-1].id
            self._pause()
        for number, rows in self.facts.items():
            for row in rows:
                note(number, row.vector)
                # What is said in passing hardly moves the vector of its whole passage.
                note(number_of.get(row.sequence), row.vector)
        return found.T

    def read(self, numbers: Collection[int]) -> Iterator[tuple[int, StoredMessage]]:
        """Yields those of these that are messages, and still exist."""
        number_of = {self.messages[n].sort_key.sequence: n for n in numbers if n in self.messages}
        for start in range(0, len(sequences := sorted(number_of)), _PAGE):
            with self._log.read() as db:
                rows = list(messages.rows_by_sequence(db, sequences[start : start + _PAGE]))
            yield from ((number_of[row.sequence], messages.entry_of(row).message) for row in rows)
            self._pause()

    def _read_messages(self) -> None:
        last = 0
        while True:
            # A read that stayed open would keep erased text in SQLite's write-ahead file.
            with self._log.read() as db:
                page = messages.following(db, self._user, last, _PAGE)
            if not page:
                return
            for sort_key, message in page:
                self.messages[self.words.size] = Place(message.session, sort_key, message.role)
                self.words.add(" ".join(texts_of(message)))
            last = page[-1].sort_key.sequence
            self._pause()


def texts_of(message: StoredMessage) -> Iterator[str]:
    """Yields all that an export would show: also the session, the speaker and the metadata."""
    yield from contents_of(message)
    metadata = message.metadata or {}
    yield from _strings([message.session, message.name, metadata, *metadata])


def contents_of(message: StoredMessage) -> Iterator[str]:
    """Yields what the message says, also in tool calls and reasoning."""
    return _strings(message.model_dump(exclude_unset=True, exclude={"session", "name", "metadata"}))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str) and value.startswith(('{"', "[")):
        # A tool's arguments and results are JSON, whose escapes would hide words.
        with suppress(ValueError, RecursionError):
            value = json.dumps(json.loads(value), ensure_ascii=False).replace("\\n", " ")
    if isinstance(value, dict):
        value = [inner for name, inner in value.items() if name not in _NOT_TYPED]
    if isinstance(value, list):
        for inner in value:
            yield from _strings(inner)
    elif isinstance(value, str) and not _is_encoded(value):
        yield value
    elif isinstance(value, int) and not isinstance(value, bool):
        yield str(value)


def _is_encoded(text: str) -> bool:
    """Whether it is an image or a signature, whose letters would spell any name by chance."""
    return len(text) > _MAX_UNBROKEN and text.isascii() and " " not in text and "\n" not in text
