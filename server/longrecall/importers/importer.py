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
from longrecall.importers.edits import Edits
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
        self,
        session: str,
        messages: Sequence[Message],
        *,
        replaces: str | None,
        restore: bool,
        epoch: str,
    ) -> Added: ...


_BATCH_MESSAGES = 300
_BATCH_BYTES = 2 * 2**20
_NO_CHATS = (
    "holds no chat messages. Import a chat program's export, a coding agent's log, "
    'or a list of objects with a "role" and "content".'
)


def import_files(
    memory: MemoryVerbs, user: str, *paths: str | Path, restore: bool = False
) -> Imported:
    """Imports files, zips and folders. What could not be read or stored is in the report.

    Messages that were deleted stay deleted, unless `restore` is set.
    """
    user = checked(Id, user, "user")
    importer = Importer(partial(memory.add, user), edits=Edits(memory, user), restore=restore)
    for path in paths:
        importer.read_path(Path(path))
    return importer.report


class Importer:
    def __init__(
        self,
        add: Add,
        on_batch: Callable[[], None] = lambda: None,
        *,
        edits: Edits | None = None,
        restore: bool = False,
        epoch: str = "",
    ) -> None:
        self.report = Imported()
        self._add = add
        self._on_batch = on_batch
        self._edits = edits
        self._restore = restore
        self._epoch = epoch
        """It is sent with each write, so that the import stops if its user is erased."""
        self._sessions: set[str] = set()
        self._logged: set[str | None] = set()
        """The ids from agents' logs. A copy of a deleted message must not take its place."""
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
            messages = assigner.assign(conversation)
            if self._edits and conversation.branch:
                messages = self._edits.marked(messages, conversation.branch, self._flush)
            for named in messages:
                found = True
                yield named
        if not found and skipped == sum(report.skipped.values()) and refused < report.refused:
            raise InvalidInput(f"{name} {_NO_CHATS}")

    def _queue(self, named: Named) -> None:
        if named.may_be_copy:
            if named.message.id in self._logged:
                self.report.duplicates += 1
                return
            self._logged.add(named.message.id)
        if named.replaces:
            self._flush()
            self._store(named.session, [named])
            return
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
        replaces, kept = batch[0].replaces, batch[0].kept
        messages = [*(named.message for named in batch), *kept]
        try:
            added = self._add(
                session, messages, replaces=replaces, restore=self._restore, epoch=self._epoch
            )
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
        self.report.added += len(messages) - added.duplicates
        self.report.duplicates += added.duplicates - len(kept)
        self.report.deleted += added.deleted
        self._epoch = added.epoch or ""
        if added.duplicates < len(messages):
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
        location, session, message = named[:3]
        elsewhere = error.facts.get("session", session) != session
        if isinstance(error, Forbidden):
            if message.role not in INSTRUCTING_ROLES:
                raise error
            self.report.refuse(location, error)
        elif elsewhere and named.may_be_copy:
            # A session that was resumed or forked begins with a copy of the earlier one.
            self.report.duplicates += 1
        elif elsewhere and not str(message.id).endswith(id_within(session, "")):
            # Many programs number messages within a conversation, or copy them into a branch.
            renamed = message.model_copy(update={"id": id_within(session, str(message.id))})
            self._store(session, [named._replace(message=renamed)])
        elif self._edits and named.edited:
            self._store(session, [self._edits.reworded(named)])
        elif isinstance(error, Conflict) and message.longrecall_uncleaned:
            # It may have been stored before this text was cleaned.
            plain = message.longrecall_uncleaned | {"longrecall_uncleaned": None}
            self._store(session, [named._replace(message=message.model_copy(update=plain))])
        else:
            self.report.refuse(location, error.facts.get("cause", error))
