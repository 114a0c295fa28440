"""The log's tables. Times are microseconds since 1970.

Each user has a number, `owner`, that is never used again. The keys of their messages, passages and
words carry it in their upper bits, so one user's rows lie together and are one range.
"""

from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

from longrecall.log.dialects import AnyText, Name, Number

OWNER_SHIFT = 32

tables = MetaData()


def first_key(owner: int) -> int:
    return owner << OWNER_SHIFT


def owned(key: ColumnElement[int], owner: int) -> ColumnElement[bool]:
    return key.between(first_key(owner), first_key(owner + 1) - 1)


def _key(name: str, kind: Any = Number) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _column(name: str, kind: Any = Number) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _partial(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


facts = Table("facts", tables, _key("name", Text), _column("value", Text))

users = Table(
    "users",
    tables,
    Column("owner", Number, primary_key=True),
    _column("id", Name),
    _column("revision"),  # Grows with each change that the index must follow.
    _column("last_key"),  # The newest key given to a message or passage.
    _column("last_stamp"),  # The newest timestamp that the server set.
    _column("messages"),
    _column("pending"),
    _column("passages"),
    _column("embedded"),
    Index("users_by_id", "id", unique=True),
    sqlite_autoincrement=True,
)

sessions = Table(
    "sessions",
    tables,
    _key("owner"),
    _key("id", Name),
    _column("messages"),
    _column("current"),  # Messages that are neither superseded nor interrupted.
    _column("edition"),  # Changes whenever the history changes other than at its end.
    _column("used"),
    Column("ttl", Number),  # NULL follows the server's setting; 0 is never.
    Column("expires", Number),
    _partial("sessions_expiring", "expires", where="expires IS NOT NULL"),
    _partial("sessions_expiring_by_owner", "owner", "expires", where="expires IS NOT NULL"),
    sqlite_with_rowid=False,
)

INSTRUCTING = "role IN ('system', 'developer')"

messages = Table(
    "messages",
    tables,
    _key("arrival"),
    _column("owner"),
    _column("id", Name),
    _column("session", Name),
    _column("timestamp"),
    Column("utc_offset", Integer),  # In seconds, as sent. NULL if the server set the timestamp.
    _column("role", Text),
    _column("gist"),
    _column("superseded", Boolean),
    _column("interrupted", Boolean),
    _column("body", LargeBinary),  # The other fields as they were sent, in JSON.
    Index("messages_by_id", "owner", "id", unique=True),
    Index("messages_in_order", "owner", "session", "timestamp", "arrival"),
    Index("messages_by_gist", "owner", "gist"),
    _partial("messages_instructing", "owner", "session", "timestamp", "arrival", where=INSTRUCTING),
)

passages = Table(
    "passages",
    tables,
    _key("id"),
    _column("owner"),
    _column("arrival"),
    _column("message", Name),
    _column("session", Name),
    _column("position"),
    _column("role", Text),
    Column("name", AnyText),
    _column("timestamp"),
    _column("tags", Text),
    _column("text", AnyText),
    _column("excerpt", Boolean),
    _column("words", LargeBinary),
    _column("traits", LargeBinary),
    Index("passages_in_order", "owner", "session", "position"),
    Index("passages_by_message", "arrival"),
)

vectors = Table("vectors", tables, _key("passage"), _column("vector", LargeBinary))

# In how many of a user's passages each word stands, and each speaker speaks.
words = Table("words", tables, _key("word"), _column("passages"), sqlite_with_rowid=False)
speakers = Table(
    "speakers",
    tables,
    _key("owner"),
    _key("role", Text),
    _key("name", AnyText),
    _column("passages"),
    sqlite_with_rowid=False,
)

# Messages with a passage that has no vector yet.
backlog = Table(
    "backlog",
    tables,
    _key("arrival"),
    _column("lane", Integer),
    Index("backlog_by_lane", "lane", "arrival"),
)

UNWRITTEN = "length(text) = 0"

summaries = Table(
    "summaries",
    tables,
    _key("owner"),
    _key("session", Name),
    _key("timestamp"),  # With `arrival`, the place of the last message that it covers.
    _key("arrival"),
    _key("recipe", Text),  # How it was made: one recipe's summary is no use to another.
    _column("text", AnyText),
    _partial("summaries_ordered", "owner", where=UNWRITTEN),
)

# The gists of deleted messages, so that a chat client's resending does not bring them back.
forgotten = Table("forgotten", tables, _key("owner"), _key("gist"), sqlite_with_rowid=False)

# Removals that are not yet finished. `user` is cleared once the index is clean.
erasures = Table(
    "erasures",
    tables,
    Column("id", Number, primary_key=True),
    Column("user", Name),
    _column("wipes", Boolean),  # False for an edit, which only takes passages out of the index.
    sqlite_autoincrement=True,
)

keys = Table(
    "keys",
    tables,
    _key("id", Name),
    _column("digest", Text),
    _column("user", Name),
    _column("read_only", Boolean),
    _column("llm", Boolean),
    _column("system", Boolean),
    _column("created"),
    Index("keys_by_digest", "digest", unique=True),
    Index("keys_by_user", "user"),
)
