"""The column types and the one expression that SQLite and PostgreSQL spell differently."""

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
    LargeBinary,
    Text,
    TypeDecorator,
    bindparam,
)
from sqlalchemy.dialects import sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class _Utf8(TypeDecorator[str]):
    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else value.encode()

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        return None if value is None else value.decode()


class _Json(TypeDecorator[list[Any]]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: list[Any] | None, dialect: Dialect) -> str:
        return json.dumps(value)


# Only a column declared INTEGER can be SQLite's row id.
Number = BigInteger().with_variant(Integer(), "sqlite")
# Ids compare by their bytes, whatever the database's locale.
Name = Text().with_variant(Text(collation="C"), "postgresql")
# PostgreSQL's text cannot hold U+0000, and messages can.
AnyText = Text().with_variant(_Utf8(), "postgresql")


class _Among(FunctionElement[bool]):
    inherit_cache = True


def fetch(db: Connection, query: Executable, values: dict[str, Any]) -> Sequence[Any]:
    """The rows of a query that is defined once and run in every recall.

    On SQLite, SQLAlchemy's own work would take longer than the query, so the driver runs it.
    Booleans are then numbers.
    """
    if db.dialect.name != "sqlite":
        return db.execute(query, values).all()
    sql, constants = _for_sqlite(query)
    lists = {name: json.dumps(value) for name, value in values.items() if isinstance(value, list)}
    rows: list[Any] = db.connection.execute(sql, constants | values | lists).fetchall()
    return rows


@cache
def _for_sqlite(query: Any) -> tuple[str, dict[str, Any]]:
    compiled = query.compile(dialect=sqlite.dialect(paramstyle="named"))
    return str(compiled), compiled.params


def among(column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
    """`column IN list`, with the list as one parameter, so the statement is prepared once."""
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
