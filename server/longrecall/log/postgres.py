"""The log in PostgreSQL, shared by any number of replicas."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from sqlalchemy import Connection, create_engine, make_url, text
from sqlalchemy.exc import ArgumentError

from longrecall.errors import SetupError
from longrecall.log.database import Log, connected, transaction


class PostgresLog(Log):
    def __init__(self, url: str) -> None:
        if not url.startswith(("postgresql://", "postgres://")):
            raise SetupError("--database-url must start with postgresql://. Omit it for SQLite.")
        try:
            self._engine = create_engine(
                make_url(url).set(drivername="postgresql+psycopg"),
                isolation_level="AUTOCOMMIT",
                pool_size=10,
                max_overflow=20,
                pool_use_lifo=True,
                hide_parameters=True,
                connect_args={"connect_timeout": 5},
            )
        except (ArgumentError, ValueError):
            raise SetupError("--database-url is not like postgresql://user@host/name.") from None
        except ImportError:
            raise SetupError("PostgreSQL needs its driver: pip install 'psycopg[binary]'") from None
        self._attachment = ExitStack()

    def read(self) -> AbstractContextManager[Connection]:
        return connected(self._engine)

    def snapshot(self) -> AbstractContextManager[Connection]:
        return transaction(self._engine, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    @contextmanager
    def write(self, user: str = "") -> Iterator[Connection]:
        with transaction(self._engine, "BEGIN") as db:
            _advisory(db, "pg_advisory_xact_lock", f"user/{user}")
            yield db

    @contextmanager
    def claim(self, work: str) -> Iterator[bool]:
        with self.read() as db:
            claimed = _advisory(db, "pg_try_advisory_lock", f"work/{work}")
            try:
                yield claimed
            finally:
                if claimed:
                    _advisory(db, "pg_advisory_unlock", f"work/{work}")

    def attach(self, *, alone: bool) -> None:
        db = self._attachment.enter_context(self.read())
        lock = "pg_try_advisory_lock" if alone else "pg_try_advisory_lock_shared"
        if not _advisory(db, lock, "process"):
            raise SetupError(
                "Another longrecall process is using this database. Replicas must share one "
                "index, so give each --qdrant-url; `reindex` needs them all stopped."
            )

    def scrub(self) -> bool:
        """PostgreSQL's files are its own: deleted rows stay until its vacuum reuses the space."""
        return True

    def close(self) -> None:
        self._attachment.close()
        self._engine.dispose()


def _advisory(db: Connection, function: str, name: str) -> bool:
    key = int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), signed=True)
    return bool(db.scalar(text(f"SELECT {function}(CAST(:key AS bigint))"), {"key": key}))
