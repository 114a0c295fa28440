"""The log in PostgreSQL, shared by any number of replicas.

They agree through advisory locks, which the server lets go of when a connection ends.
"""

import secrets
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url, text
from sqlalchemy.engine import ExceptionContext

from longrecall.errors import SetupError, Unavailable
from longrecall.log.database import Log, connected, transaction

# What the URL does not say otherwise. A host that vanishes is noticed in half a minute.
_CONNECTING = {
    "application_name": "longrecall",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
    "target_session_attrs": "read-write",
}
_SESSION = """
    -- A write waits for its user's lock, and must then see what the holder committed.
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off';
    -- Each statement has an index, and must use it before the tables have statistics too.
    SET enable_seqscan = off;
    SET jit = off;
    -- A plan that was kept from a new log, or a small user, would read all of a large one's rows.
    SET plan_cache_mode = force_custom_plan;
    -- A replica that freezes or is cut off must not keep its locks.
    SET idle_in_transaction_session_timeout = '60s';
    SET tcp_keepalives_idle = 10;
    SET tcp_keepalives_interval = 5;
    SET tcp_keepalives_count = 4;
"""
_WAIT_SECONDS = 10
_ATTACH_PAUSES = (0, 0.05, 0.2, 0.5)
_READ_ONLY = "25006"

# Advisory locks belong to a database, which may hold a log in each of its schemas.
_KEY = "hashtextextended(current_schema() || '/' || :name, 0)"
_LOCK = text(f"SELECT pg_advisory_xact_lock({_KEY})")
_CLAIM = text(f"SELECT pg_try_advisory_lock({_KEY})")
_RELEASE = text(f"SELECT pg_advisory_unlock({_KEY})")

_LOG = "hashtext('longrecall/' || current_schema())"
_QUEUE = f"SELECT pg_advisory_xact_lock({_LOG})"
_JOIN = f"""
    SELECT pg_advisory_lock_shared({_LOG}, hashtext(%(terms)s)) WHERE NOT EXISTS (
        SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database
        WHERE locktype = 'advisory' AND datname = current_database() AND objsubid = 2
            AND classid = {_LOG}::oid AND objid <> hashtext(%(terms)s)::oid
    )
"""
_IN_USE = (
    "Another longrecall process is using this database in another way. Replicas need the same "
    "--qdrant-url, collection and --session-ttl, and LONGRECALL_API_KEY must be set for each, so "
    "that they share an admin key. `reindex` and `move` need them all stopped."
)


class _InUse(Unavailable):
    pass


class PostgresLog(Log):
    shared = True

    def __init__(self, url: str, connections: int, terms: str) -> None:
        """Only processes with the same `terms` may be attached at the same time."""
        self._shared_terms = terms
        self._terms: str | None = None
        self._work = self._engine(_parsed(url), connections)
        # A claim lasts as long as its work does, which needs connections of its own.
        self._claims = self._engine(_parsed(url), 1)

    def read(self) -> AbstractContextManager[Connection]:
        return connected(self._work)

    def snapshot(self) -> AbstractContextManager[Connection]:
        return transaction(self._work, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    @contextmanager
    def write(self, user: str = "", *, essential: bool = False) -> Iterator[Connection]:
        with transaction(self._work, "BEGIN") as db:
            db.execute(_LOCK, {"name": f"user/{user}"})
            yield db

    @contextmanager
    def claim(self, work: str) -> Iterator[bool]:
        name = {"name": f"work/{work}"}
        with connected(self._claims) as db:
            claimed = bool(db.scalar(_CLAIM, name))
        try:
            yield claimed
        finally:
            # If the connection has died, the claim went with it.
            if claimed:
                with suppress(Unavailable), connected(self._claims) as db:
                    db.execute(_RELEASE, name)

    def attach(self, *, alone: bool) -> None:
        self._terms = secrets.token_hex() if alone else self._shared_terms
        self.close()
        # The connections of a process that has just ended take a moment to go.
        for pause in _ATTACH_PAUSES:
            time.sleep(pause)
            with suppress(_InUse), self.read():
                return
        raise SetupError(_IN_USE)

    def scrub(self) -> bool:
        """PostgreSQL's files are its own: deleted rows stay until it reuses their space."""
        return True

    def close(self) -> None:
        self._work.dispose()
        self._claims.dispose()

    def _engine(self, url: URL, connections: int) -> Engine:
        try:
            engine = create_engine(
                url,
                isolation_level="AUTOCOMMIT",
                pool_size=connections,
                max_overflow=0,
                pool_timeout=_WAIT_SECONDS,
                pool_use_lifo=True,
                hide_parameters=True,
                use_native_hstore=False,
            )
        except ImportError:
            raise SetupError("PostgreSQL needs its driver: pip install 'psycopg[binary]'") from None
        event.listen(engine, "connect", self._prepare)
        event.listen(engine, "handle_error", _translate)
        return engine

    def _prepare(self, connection: Any, _: object) -> None:
        """Sets up a connection. Each one registers the process, so that survives a reconnect."""
        if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
            connection.close()
            raise SetupError(f"The database's encoding is {encoding}. Create one with UTF8.")
        connection.execute(_SESSION)
        if self._terms is not None:
            with connection.transaction():
                connection.execute(_QUEUE)
                joined = connection.execute(_JOIN, {"terms": self._terms}).fetchall()
            if not joined:
                connection.close()
                raise _InUse(_IN_USE)


def _parsed(url: str) -> URL:
    """Parses the URL. An error does not quote it, since it may hold a password."""
    if not url.startswith(("postgresql://", "postgres://")):
        raise SetupError("--database-url must start with postgresql://. Omit it for SQLite.")
    # After a second @, part of the password would be looked up, and reported, as the host.
    if url.count("@") <= 1:
        with suppress(exc.ArgumentError, ValueError):
            given = make_url(url)
            return given.set(drivername="postgresql+psycopg", query={**_CONNECTING, **given.query})
    raise SetupError(
        "--database-url is not like postgresql://user:password@host:5432/name. "
        "Write an @ in the user or password as %40."
    )


def _translate(context: ExceptionContext) -> Unavailable | None:
    """Reports a lost connection or a demoted primary, which may be no OperationalError."""
    error = context.original_exception
    if getattr(error, "sqlstate", None) == _READ_ONLY:
        context.is_disconnect = True
    if context.is_disconnect and isinstance(error, Exception):
        return Unavailable("The connection to the database was lost. Try again shortly.")
    return None
