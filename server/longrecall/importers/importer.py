"""Stores what the files hold, in batches, and accounts for every message."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Protocol

from longrecall.errors import Conflict, Erased, Forbidden, InvalidInput, LongrecallError, Overloaded
from longrecall.fields import Id, checked
from longrecall.importers import files
from longrecall.importers.formats import conversations
from longrecall.importers.ids import IdAssigner, Named
from longrecall.importers.records import records
from longrecall.importers.report import Imported
from longrecall.interface import MemoryVerbs
from longrecall.messages import INSTRUCTING_ROLES, Message, id_within
from longrecall.results import Added


class Add(Protocol):
    """Stores messages in a session of the user."""

    def __call__(
        self, session: str, messages: Sequence[Message], *, restore: bool, epoch: str
    ) -> Added: ...


_BATCH_MESSAGES = 300
_BATCH_BYTES = 2 * 2**20
_NO_CHATS = (
    "holds no chat messages. Import a ChatGPT or Claude export, "
    'or a list of objects with a "role" and "content".'
)


def import_files(
    memory: MemoryVerbs, user: str, *paths: str | Path, restore: bool = False
) -> Imported:
    """Imports files, zips and folders. What could not be read or stored is in the report.

    Messages that were deleted stay deleted, unless `restore` is set.
    """
    importer = Importer(partial(memory.add, checked(Id, user, "user")), restore=restore)
    for path in paths:
        importer.read_path(Path(path))
    return importer.report


class Importer:
    def __init__(
        self,
        add: Add,
        on_batch: Callable[[], None] = lambda: None,
        *,
        restore: bool = False,
        epoch: str = "",
    ) -> None:
        self.report = Imported()
        self._add = add
        self._on_batch = on_batch
        self._restore = restore
        self._epoch = epoch
        """It is sent with each write, so that the import stops if its user is erased."""
        self._sessions: set[str] = set()
        self._waiting: dict[str, list[Named]] = defaultdict(list)
        self._count = self._bytes = 0
        self._file: IO[bytes] | None = None

    @property
    def share_read(self) -> float | None:
        """How much of the current file has been read, from 0 to 1. It is None for a pipe."""
        if not (file := self._file) or file.closed or not file.seekable():
            return None
        return file.tell() / max(os.fstat(file.fileno()).st_size, 1)

    def read_path(self, path: Path) -> None:
        with self._noting_unreadable(), files.reading(str(path)):
            if path.is_dir():
                for inner in files.in_folder(path):
                    self.read_path(inner)
            else:
                with path.open("rb") as file:
                    self.read_file(file, str(path))

    def read_file(self, file: IO[bytes], name: str) -> None:
        """Imports JSON, JSON Lines or a zip from a buffered file."""
        self._file = file
        with self._noting_unreadable():
            for member, stream in files.unpacked(file, name):
                with self._noting_unreadable():
                    for named in self._messages_of(stream, member):
                        self._queue(named)
                self._flush()

    @contextmanager
    def _noting_unreadable(self) -> Iterator[None]:
        try:
            yield
        except InvalidInput as error:
            self.report.unreadable.append(str(error))

    def _messages_of(self, stream: IO[bytes], name: str) -> Iterable[Named]:
        report, assigner = self.report, IdAssigner(PurePath(name).stem, self.report)
        skipped, refused, found = sum(report.skipped.values()), report.refused, False
        for conversation in conversations(records(stream, name, report), report):
            for named in assigner.assign(conversation):
                found = True
                yield named
        if not found and skipped == sum(report.skipped.values()) and refused < report.refused:
            raise InvalidInput(f"{name} {_NO_CHATS}")

    def _queue(self, named: Named) -> None:
        if self._count == _BATCH_MESSAGES or self._bytes + named.size > _BATCH_BYTES:
            self._flush()
        self._waiting[named.session].append(named)
        self._count += 1
        self._bytes += named.size

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, defaultdict(list)
        self._count = self._bytes = 0
        for session, batch in waiting.items():
            self._store(session, batch)
        self._on_batch()

    def _store(self, session: str, batch: list[Named]) -> None:
        """A batch is stored whole or not at all, so one that is refused is tried in halves."""
        try:
            messages = [named.message for named in batch]
            added = self._add(session, messages, restore=self._restore, epoch=self._epoch)
        except (Conflict, InvalidInput, Forbidden) as error:
            if len(batch) == 1:
                self._handle_refusal(batch[0], error)
            else:
                self._store(session, batch[: len(batch) // 2])
                self._store(session, batch[len(batch) // 2 :])
            return
        except (Erased, Overloaded) as error:
            if not self.report.added:
                raise
            raise self._stopped_by(error) from None
        self.report.added += len(batch) - added.duplicates
        self.report.duplicates += added.duplicates
        self.report.deleted += added.deleted
        self._epoch = added.epoch or ""
        if added.duplicates < len(batch):
            self._sessions.add(session)
            self.report.sessions = len(self._sessions)

    def _stopped_by(self, error: Erased | Overloaded) -> LongrecallError:
        """A write's own error says that nothing was stored, which is true only of its batch."""
        stored = f"{self.report.added:,} of its messages"
        if isinstance(error, Erased):
            return Erased(
                f"This user was erased meanwhile, so the import stopped. It had stored {stored}, "
                "and what it stored was erased with the user.",
                **error.facts,
            )
        return Overloaded(
            "Too many of this user's messages are waiting to be embedded, so the import stopped "
            f"after storing {stored}. Run it again later to add the rest.",
            **error.facts,
        )

    def _handle_refusal(self, named: Named, error: LongrecallError) -> None:
        location, session, message, _ = named
        if isinstance(error, Forbidden):
            if message.role not in INSTRUCTING_ROLES:
                raise error
            self.report.refuse(location, error)
        elif error.facts.get("session", session) != session and not str(message.id).endswith(
            id_within(session, "")
        ):
            # Many programs number messages within a conversation, or copy them into a branch.
            renamed = message.model_copy(update={"id": id_within(session, str(message.id))})
            self._store(session, [named._replace(message=renamed)])
        else:
            self.report.refuse(location, error.facts.get("cause", error))
