"""The column types and statements that SQLite and PostgreSQL spell differently."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Connection,
    Dialect,
    Executable,
    Integer,
    Table,
    Text,
    TypeDecorator,
    bindparam,
    text,
)
from sqlalchemy.dialects import sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class _Json(TypeDecorator[list[Any]]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: list[Any] | None, dialect: Dialect) -> str:
        return json.dumps(value)


# Only a column declared INTEGER can be SQLite's row id.
Number = BigInteger().with_variant(Integer(), "sqlite")
# Ids compare by their bytes, whatever the database's locale.
Name = Text().with_variant(Text(collation="C"), "postgresql")


class _Among(FunctionElement[bool]):
    inherit_cache = True


def fetch(db: Connection, query: Executable, values: dict[str, Any]) -> Sequence[Any]:
    """Returns the rows of a statement that is defined once and run in every recall or write."""
    rows: Sequence[Any] = cursor(db, query, values).fetchall()
    return rows


def cursor(db: Connection, query: Executable, values: dict[str, Any]) -> Any:
    """Like `fetch`, but the rows are read as they are asked for. Read them all, or close it.

    On SQLite, SQLAlchemy's own work would take longer than the query, so the driver runs it.
    Booleans are then numbers.
    """
    if not _may_use_driver(db):
        return db.execute(query, values)
    sql, constants = _for_sqlite(query)
    lists = {name: json.dumps(value) for name, value in values.items() if isinstance(value, list)}
    return db.connection.execute(sql, constants | values | lists)


def change(db: Connection, statement: Executable, rows: Sequence[dict[str, Any]]) -> int:
    """Like `fetch`, but runs once for each of the rows, and counts the rows that it changes."""
    if not _may_use_driver(db):
        return db.execute(statement, rows).rowcount
    sql, constants = _for_sqlite(statement)
    count: int = db.connection.executemany(sql, (constants | row for row in rows)).rowcount
    return count


def insert_into(db: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
    """All rows must have the same keys."""
    change(db, _insertion(table, *rows[0]), rows)


def _may_use_driver(db: Connection) -> bool:
    """A transaction that may be replayed listens for its statements, and must hear them all."""
    return db.dialect.name == "sqlite" and not db.dispatch.after_cursor_execute


@cache
def _insertion(table: Table, *columns: str) -> Executable:
    return table.insert().values({name: bindparam(name) for name in columns})


@cache
def _for_sqlite(query: Any) -> tuple[str, dict[str, Any]]:
    compiled = query.compile(dialect=sqlite.dialect(paramstyle="named"))
    defaults = {column.name: column.default.arg for column in compiled.insert_prefetch}
    return str(compiled), compiled.params | defaults


def among(column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
    """Builds `column IN list` with the list as one parameter, so it is prepared only once."""
    array: ARRAY[Any] = ARRAY(Text if isinstance(column.type, Text) else BigInteger, dimensions=1)
    return _Among(column, bindparam(parameter, type_=_Json().with_variant(array, "postgresql")))


@compiles(_Among, "sqlite")
def _among_on_sqlite(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


@compiles(_Among, "postgresql")
def _among_on_postgres(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"{column} = ANY({values})"


def last_number(db: Connection, table: str, column: str) -> int:
    """Returns the highest number that an autoincrementing column has given out."""
    if db.dialect.name == "sqlite":
        query = "SELECT seq FROM sqlite_sequence WHERE name = :table"
    else:
        query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, :column))"
    return int(db.scalar(text(query), {"table": table, "column": column}) or 0)


def set_last_number(db: Connection, table: str, column: str, number: int) -> None:
    values = {"table": table, "column": column, "number": max(number, 1)}
    if db.dialect.name == "sqlite":
        db.execute(text("DELETE FROM sqlite_sequence WHERE name = :table"), values)
        db.execute(text("INSERT INTO sqlite_sequence VALUES (:table, :number)"), values)
    else:
        db.execute(text("SELECT setval(pg_get_serial_sequence(:table, :column), :number)"), values)
