"""Connections and transactions. All that differs between databases is behind this class."""

import errno
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import Connection, Engine, exc

from longrecall.errors import Unavailable

# The second is what SQLite reports when there is no room for its shared-memory file.
_SQLITE_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
_POSTGRES_FULL = "53100"


class Log(ABC):
    shared: bool
    """Whether other processes may write to it too."""

    @abstractmethod
    def read(self) -> AbstractContextManager[Connection]:
        """Gives a connection on which each statement sees what is committed when it starts."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Connection]:
        """Gives a connection on which all statements see the log as it was at the first."""

    @abstractmethod
    def write(
        self, user: str = "", *, essential: bool = False
    ) -> AbstractContextManager[Connection]:
        """Gives a transaction, which is durable once it is left. A user's writes run in turn.

        An `essential` one, such as a deletion, may use the space that is kept for a full disk.
        """

    @abstractmethod
    def claim(self, work: str) -> AbstractContextManager[bool]:
        """Gives True unless another replica is doing this work. One that dies lets go of it."""

    @abstractmethod
    def attach(self, *, alone: bool) -> None:
        """Registers this process, or raises SetupError if it cannot share the log with another."""

    @abstractmethod
    def scrub(self) -> bool:
        """Removes old versions of rows from the files. False if it must be tried again."""

    @abstractmethod
    def close(self) -> None: ...


def is_disk_full(error: BaseException) -> bool:
    """Takes an error of the system, or of either database's driver."""
    return (
        getattr(error, "sqlite_errorcode", None) in _SQLITE_FULL
        or getattr(error, "sqlstate", None) == _POSTGRES_FULL
        or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
    )


@contextmanager
def connected(engine: Engine) -> Iterator[Connection]:
    try:
        with engine.connect() as db:
            yield db
    except (exc.OperationalError, sqlite3.OperationalError) as error:
        original = getattr(error, "orig", error)
        if is_disk_full(original):
            raise Unavailable(
                "The log's disk is full. Free some space on it, or delete messages if they are "
                "what fills it. If you have deleted some already, `longrecall compact` frees the "
                "rest of their space."
            ) from None
        cause = str(original).partition("\n")[0]
        remedy = "Check that the disk has free space" if "disk" in cause else "Try again later"
        raise Unavailable(f"The log cannot be used: {cause}. {remedy}.") from None
    except exc.TimeoutError:
        raise Unavailable("All connections to the log are busy. Try again shortly.") from None


@contextmanager
def transaction(engine: Engine, begin: str) -> Iterator[Connection]:
    """The engines autocommit, so that a read costs no BEGIN. Without COMMIT it is rolled back."""
    with connected(engine) as db:
        db.exec_driver_sql(begin)
        yield db
        db.exec_driver_sql("COMMIT")
