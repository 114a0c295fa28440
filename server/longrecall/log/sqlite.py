"""The log in one SQLite file, written by the one process that holds the data folder."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from sqlalchemy import Connection, Engine, QueuePool, create_engine

from longrecall.errors import SetupError
from longrecall.log import slack
from longrecall.log.database import Log, connected, transaction

_PRAGMAS = f"""
    PRAGMA page_size = {slack.PAGE_BYTES};
    PRAGMA max_page_count = {slack.MOST_PAGES};
    PRAGMA journal_mode = WAL;
    PRAGMA journal_size_limit = 67108864;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
"""


class SqliteLog(Log):
    shared = False

    def __init__(self, path: Path) -> None:
        self._path = path
        # Closing any descriptor of a file drops the process's locks on it, so this one stays open.
        self._file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0)
        self._readers = self._engine()
        self._writer = self._engine()
        self._writing = threading.Lock()

    def read(self) -> AbstractContextManager[Connection]:
        return connected(self._readers)

    def snapshot(self) -> AbstractContextManager[Connection]:
        return transaction(self._readers, "BEGIN")

    @contextmanager
    def write(self, user: str = "") -> Iterator[Connection]:
        with self._writing, transaction(self._writer, "BEGIN IMMEDIATE") as db:
            yield db

    def claim(self, work: str) -> AbstractContextManager[bool]:
        return nullcontext(True)

    def attach(self, *, alone: bool) -> None:
        """The data folder's lock already keeps other processes out."""

    def scrub(self) -> bool:
        with self._writing:
            if not self._checkpoint():
                return False
        # Writes go on during the long look; they cannot put erased bytes on any other page.
        pages = slack.pages_with_leftovers(self._file)
        with self._writing:
            if not self._checkpoint():
                return False
            # The writer's cache would put the leftovers back.
            self._writer.dispose()
            slack.wipe(self._file, pages)
        return True

    def close(self) -> None:
        self._readers.dispose()
        self._writer.dispose()
        self._file.close()

    def _checkpoint(self) -> bool:
        """Moves the write-ahead file into the main one and empties it, unless a reader needs it."""
        with connected(self._writer) as db:
            return not db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy

    def _engine(self) -> Engine:
        return create_engine(
            "sqlite://",
            creator=self._connect,
            isolation_level="AUTOCOMMIT",
            poolclass=QueuePool,
            pool_size=8,
            max_overflow=-1,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    def _connect(self) -> sqlite3.Connection:
        if self._file.closed:
            raise SetupError("This memory is closed. Open it again.")
        connection = sqlite3.connect(self._path, timeout=2, check_same_thread=False)
        try:
            connection.executescript(_PRAGMAS)
        except sqlite3.DatabaseError as error:
            connection.close()
            if isinstance(error, sqlite3.OperationalError):
                raise
            raise SetupError(f"{self._path} is damaged ({error}). Restore a backup.") from None
        return connection
