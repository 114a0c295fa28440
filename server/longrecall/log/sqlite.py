"""The log in one SQLite file, written by the one process that holds the data folder."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import cast

from sqlalchemy import Connection, Engine, QueuePool, create_engine

from longrecall.errors import SetupError, Unavailable
from longrecall.log import reclaiming
from longrecall.log.database import Log, connected, transaction
from longrecall.log.replay import ReplayableTransaction
from longrecall.log.reserve import Reserve

_BUSY_MILLISECONDS = 2000
_MAX_PAGES = 2**30 - 1
# Only a new file takes this one, and any other would be written to for nothing.
_NEW_FILE_PRAGMAS = "PRAGMA auto_vacuum = INCREMENTAL;"
_PRAGMAS = f"""
    PRAGMA busy_timeout = {_BUSY_MILLISECONDS};
    PRAGMA journal_mode = WAL;
    PRAGMA journal_size_limit = 67108864;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
"""


class SqliteLog(Log):
    shared = False

    def __init__(self, path: Path) -> None:
        self.path = path
        # Closing any descriptor of a file drops the process's locks on it, so only SQLite opens it.
        if not path.exists():
            path.touch(mode=0o600)
        self._closed = False
        self._may_reclaim = True
        self._reserve = Reserve(path)
        self._readers = self._engine()
        self._writer = self._engine()
        self._next_in_line, self._writing = threading.Lock(), threading.Lock()

    def read(self) -> AbstractContextManager[Connection]:
        return connected(self._readers)

    def snapshot(self) -> AbstractContextManager[Connection]:
        return transaction(self._readers, "BEGIN")

    @contextmanager
    def write(self, user: str = "", *, essential: bool = False) -> Iterator[Connection]:
        with self._turn():
            room = self._make_room()
            if essential:
                self._may_reclaim = True
            elif not room:
                self._reclaim()
            with self._essential_write() if essential else self._ordinary_write(room) as db:
                yield db

    def claim(self, work: str) -> AbstractContextManager[bool]:
        return nullcontext(True)

    def attach(self, *, alone: bool) -> None:
        """The data folder's lock already keeps other processes out."""

    def scrub(self) -> bool:
        with self._turn():
            return self._checkpoint()

    def close(self) -> None:
        self._closed = True
        self._readers.dispose()
        self._writer.dispose()
        self._reserve.take_back()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Holds the write lock. A thread that lets go cannot take it back ahead of one waiting."""
        with self._next_in_line:
            self._writing.acquire()
        try:
            yield
        finally:
            self._writing.release()

    def _make_room(self) -> bool:
        """Returns whether the file may grow. What the write-ahead file takes counts as free."""
        if self._reserve.refill():
            return True
        with suppress(Unavailable):
            self._checkpoint()
        return self._reserve.refill()

    def _reclaim(self) -> None:
        """Makes what deletions have freed usable for a write of any size."""
        with connected(self._writer) as db:
            if not (self._may_reclaim and reclaiming.is_needed(db)):
                return
            steps = reclaiming.plan(db)
        for step in steps:
            with self._essential_write() as db:
                reclaiming.carry_out(db, step)
        # Once a search has found nothing, only a deletion makes another one worthwhile.
        self._may_reclaim = bool(steps)

    @contextmanager
    def _ordinary_write(self, room: bool) -> Iterator[Connection]:
        """Without room, it must fit in what deletions have freed."""
        # SQLite raises a limit that is too low to the file's present size.
        with (
            nullcontext() if room else self._setting("max_page_count", 1, then=_MAX_PAGES),
            transaction(self._writer, "BEGIN IMMEDIATE") as db,
        ):
            yield db
        self._reserve.refill()

    @contextmanager
    def _essential_write(self) -> Iterator[Connection]:
        """Its commit borrows from the reserve, and a checkpoint then frees that space again."""
        try:
            with self._setting("cache_spill", "OFF", then="ON"), connected(self._writer) as db:
                replayable = ReplayableTransaction(db)
                yield db
                self._reserve.lend_to(replayable.commit)
        finally:
            self._make_room()

    def _checkpoint(self) -> bool:
        """Moves the write-ahead file into the main one and empties it, unless a reader needs it."""
        # Every write waits meanwhile, so a long reader such as a backup is not waited for.
        with (
            self._setting("busy_timeout", 100, then=_BUSY_MILLISECONDS),
            connected(self._writer) as db,
        ):
            driver = cast(sqlite3.Connection, db.connection.driver_connection)
            busy, *_ = self._reserve.lend_to(
                lambda: driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            )
        return not busy

    @contextmanager
    def _setting(self, name: str, value: object, *, then: object) -> Iterator[None]:
        self._pragma(f"{name} = {value}")
        try:
            yield
        finally:
            self._pragma(f"{name} = {then}")

    def _pragma(self, pragma: str) -> None:
        """The writer's pool has one connection, since only the holder of the lock takes it."""
        with connected(self._writer) as db:
            db.exec_driver_sql(f"PRAGMA {pragma}").close()

    def _engine(self) -> Engine:
        return create_engine(
            "sqlite://",
            # Even a read needs room for SQLite's two side files.
            creator=lambda: self._reserve.lend_to(self._connect),
            isolation_level="AUTOCOMMIT",
            poolclass=QueuePool,
            pool_size=8,
            max_overflow=-1,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    def _connect(self) -> sqlite3.Connection:
        if self._closed:
            raise SetupError("This memory is closed. Open it again.")
        pragmas = _PRAGMAS if self.path.stat().st_size else _NEW_FILE_PRAGMAS + _PRAGMAS
        connection = sqlite3.connect(self.path, check_same_thread=False)
        try:
            connection.executescript(pragmas)
        except sqlite3.DatabaseError as error:
            connection.close()
            if isinstance(error, sqlite3.OperationalError):
                raise
            raise SetupError(f"{self.path} is damaged ({error}). Restore a backup.") from None
        return connection


def delete_files(log: Path) -> None:
    delete_side_files(log)
    log.unlink(missing_ok=True)


def delete_side_files(log: Path) -> None:
    for suffix in "-wal", "-shm":
        Path(f"{log}{suffix}").unlink(missing_ok=True)
