"""Commits a SQLite transaction that may have to be tried again, as on a full disk.

SQLite cannot tell how much room a commit needs, and rolls the transaction back if it lacks any. So
the statements are noted as they run. Under the write lock, running them again has the same effect.
"""

import sqlite3
from typing import Any, cast

from sqlalchemy import Connection, event

from longrecall.errors import Unavailable


class ReplayableTransaction:
    def __init__(self, db: Connection) -> None:
        """Begins it. The connection must not spill its cache, so that only `commit` writes."""
        self._driver = cast(sqlite3.Connection, db.connection.driver_connection)
        self._statements: list[tuple[str, Any]] = []
        self._tried = False
        self._begin()
        event.listen(db, "after_cursor_execute", self._note, named=True)

    def commit(self) -> None:
        """May be called again after it has failed."""
        if self._tried:
            self._replay()
        self._tried = True
        self._driver.execute("COMMIT")

    def _begin(self) -> None:
        self._driver.execute("BEGIN IMMEDIATE")
        self._changes_before = self._driver.total_changes

    def _changes(self) -> int:
        return self._driver.total_changes - self._changes_before

    def _note(self, statement: str, parameters: Any, **others: Any) -> None:
        if not statement.startswith("SELECT"):
            self._statements.append((statement, parameters))

    def _replay(self) -> None:
        expected = self._changes()
        self._driver.rollback()
        self._begin()
        for statement, parameters in self._statements:
            for row in parameters if isinstance(parameters, list) else [parameters]:
                self._driver.execute(statement, row).fetchall()
        # A statement that went straight to the driver was not noted, and half must not be kept.
        if self._changes() != expected:
            raise Unavailable("The disk is full. Free some space on it.")
