"""What was said in a coding agent's log, where a later line may change an earlier one."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from longrecall.errors import InvalidInput
from longrecall.importers.conversation import (
    OTHER_BRANCH,
    Branch,
    Conversation,
    Fields,
    Skipped,
    check_tree_size,
)
from longrecall.importers.records import Record
from longrecall.importers.report import Imported
from longrecall.importers.spool import Spool

LineReader = Callable[[str, Any], None]
"""Takes a line's location and value. Raises Skipped."""


class Transcript:
    """One session's messages. Only their ids are held in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self.title: object = None
        self.started: object = None
        self._spool = Spool(file, ())
        self._numbers: dict[str, int] = {}
        self._rewound: set[str] = set()

    def add(self, location: str, id: str, role: str, text: str, time: object) -> None:
        """A message whose id is known takes the place of the earlier one."""
        message = {"id": id, "role": role, "content": text, "timestamp": time}
        self._spool.append((location, message))
        check_tree_size(self._spool)
        self._numbers[id] = len(self._spool) - 1

    def rewind(self, id: str) -> None:
        """Takes back this message and all after it."""
        while id in self._numbers:
            self._rewound.add(self._numbers.popitem()[0])

    def conversation(self, session: str, report: Imported) -> Conversation:
        report.skip(OTHER_BRANCH, len(self._rewound))
        turns = (Record(*self._spool[number]) for number in self._numbers.values())
        branch = Branch([*self._numbers], self._rewound.difference(self._numbers), whole=False)
        return Conversation(
            session, self.started, turns, _as_it_is, True, self.title, branch, copies=True
        )


class Transcripts(dict[str, Transcript]):
    """The sessions of one log, by id. Each is made when it is first named."""

    def __init__(self, file: IO[bytes], report: Imported) -> None:
        self._file, self._report = file, report

    def __missing__(self, session: str) -> Transcript:
        return self.setdefault(session, Transcript(self._file))

    def read(self, records: Iterable[Record], take: LineReader) -> None:
        for location, value, _ in records:
            try:
                take(location, value)
            except Skipped as reason:
                self._report.skip(str(reason))


def read_log(
    records: Iterable[Record], reader: Callable[[Transcripts], LineReader], report: Imported
) -> Iterator[Conversation]:
    with tempfile.SpooledTemporaryFile(2**20) as file:
        transcripts, fault = Transcripts(file, report), None
        try:
            transcripts.read(records, reader(transcripts))
        except InvalidInput as error:
            # A log that is still being written may end in half a line.
            fault = error
        for session, transcript in transcripts.items():
            yield transcript.conversation(session, report)
        if fault:
            raise fault


def _as_it_is(message: Fields) -> list[Fields]:
    return [message]
