"""The log's tables. Times are microseconds since 1970.

Whatever an erasure must remove from the disk lies in `slots`: text, vectors, and ids as they were
typed. The other tables hold numbers, fixed words such as roles, and hashes. A hash of anything
that a user typed is keyed with that user's secret.

Each user has a number that is never used again. The keys of their messages, passages and words
carry it in their upper bits, so one user's rows lie together and are one range.
"""

from enum import IntEnum
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

from longrecall.log.dialects import Name, Number

FORMAT = 2
USER_SHIFT = 32

tables = MetaData()


def first_key(user_number: int) -> int:
    return user_number << USER_SHIFT


def of_user(key: ColumnElement[int], user_number: Any) -> ColumnElement[bool]:
    """`user_number` is a number or a column."""
    return key.between(user_number * 2**USER_SHIFT, (user_number + 1) * 2**USER_SHIFT - 1)


def _key(name: str, kind: Any = Number) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _column(name: str, kind: Any = Number) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _partial(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


meta = Table("meta", tables, _key("name", Text), _column("value", Text))

slots = Table("slots", tables, Column("id", Number, primary_key=True), _column("data", LargeBinary))
free_slots = Table("free_slots", tables, _key("size"), _key("slot"), sqlite_with_rowid=False)

users = Table(
    "users",
    tables,
    Column("number", Number, primary_key=True),
    _column("bucket", Integer),  # A hash of the id, too short to tell which id it was.
    _column("slot"),  # Holds the id and the secret.
    _column("revision"),  # Grows with each change that the index must follow.
    _column("last_key"),  # The newest key given to a message or passage.
    _column("messages"),
    _column("pending"),
    _column("passages"),
    _column("embedded"),
    _column("fact_revision"),  # Grows with each row of facts that is added, and each removal.
    _column("text_version", Integer),  # The `features.VERSION` that all their passages have.
    _column("recomputed_to"),  # While they move to a newer one, the last passage that has it.
    Index("users_by_text_version", "text_version"),
    Index("users_by_bucket", "bucket"),
    sqlite_autoincrement=True,
)

sessions = Table(
    "sessions",
    tables,
    _key("user_number"),
    _key("session_hash"),
    _column("slot"),  # Holds the id and the title.
    Column("renamed", Boolean, nullable=False, default=False),  # No message may change its title.
    _column("messages"),
    _column("current"),  # Messages that are neither superseded nor interrupted.
    _column("history_version"),  # Changes whenever the history changes other than at its end.
    _column("used"),
    Column("ttl", Number),  # NULL follows the server's setting; 0 is never.
    Column("expires", Number),
    _partial("sessions_by_expiry", "expires", where="expires IS NOT NULL"),
    _partial("sessions_of_user_by_expiry", "user_number", "expires", where="expires IS NOT NULL"),
    sqlite_with_rowid=False,
)

# The terms of each session's title, by which a search finds the session.
title_words = Table(
    "title_words",
    tables,
    _key("user_number"),
    _key("word_hash"),
    _key("session_hash"),
    Index("title_words_by_session", "user_number", "session_hash"),
    sqlite_with_rowid=False,
)

INSTRUCTING = "role IN ('system', 'developer')"
_IN_ORDER = "user_number", "session_hash", "sort_time", "sequence"

messages = Table(
    "messages",
    tables,
    _key("sequence"),
    _column("user_number"),
    _column("slot"),  # Holds the id, the session's id, and the other fields in JSON.
    _column("id_hash"),
    _column("session_hash"),
    _column("content_hash"),
    _column("tombstone"),  # The hash that stays if it is deleted.
    _column("sort_time"),  # The timestamp, or later if it must follow a message dated ahead.
    _column("timestamp"),
    Column("utc_offset", Integer),  # In seconds, as sent. NULL if the server set the timestamp.
    _column("role", Text),
    _column("superseded", Boolean),
    _column("interrupted", Boolean),
    Column("findable", Boolean, nullable=False, default=False),  # Superseded, but with passages.
    Column("corrected", Boolean, nullable=False, default=False),  # Changed since it was stored.
    Index("messages_by_id_hash", "user_number", "id_hash", unique=True),
    Index("messages_by_sort_key", *_IN_ORDER),
    Index("messages_by_content", "user_number", "content_hash"),
    _partial("instructions_by_sort_key", *_IN_ORDER, where=INSTRUCTING),
)

passages = Table(
    "passages",
    tables,
    _key("id"),
    _column("user_number"),
    _column("slot"),  # Holds the ids, the speaker, the tags, the text and all derived from it.
    _column("sequence"),
    _column("thread"),  # A session's tool results are one thread, and its other passages another.
    _column("position", LargeBinary),
    _column("role", Text),
    _column("timestamp"),
    _column("excerpt", Boolean),
    _column("embedded", Boolean),
    Index("passages_by_position", "user_number", "thread", "position"),
    Index("passages_by_sequence", "sequence"),
)

# In how many of a user's passages each word stands, and each speaker speaks.
words = Table("words", tables, _key("word_hash"), _column("passages"), sqlite_with_rowid=False)
speakers = Table(
    "speakers",
    tables,
    _key("user_number"),
    _key("speaker_hash"),
    _column("slot"),  # Holds the role and the name.
    _column("passages"),
    sqlite_with_rowid=False,
)


class Queue(IntEnum):
    """What a message in the backlog is waiting for."""

    LIVE = 0
    """To be embedded, from a small write."""
    BULK = 1
    """To be embedded, from a large write."""
    FAILED = 2
    """For the next start, since the model failed on it."""
    UNCUT = 3
    """To be cut into passages."""


backlog = Table(
    "backlog",
    tables,
    _key("sequence"),
    _column("queue", Integer),
    Index("backlog_by_queue", "queue", "sequence"),
)

# Messages whose passages are still to be removed, and with `erases` the message too. One that is
# neither erased nor hidden was corrected, and is then cut into passages again.
removals = Table("removals", tables, _key("sequence"), _column("erases", Boolean))

# Messages that the extraction model has still to read.
extractions = Table("extractions", tables, _key("sequence"))

# `log/facts.py` explains the columns.
facts = Table(
    "facts",
    tables,
    _key("user_number"),
    _key("id"),
    _key("sequence"),
    _column("slot"),  # Holds the text, its vector and traits, and its message's details.
    _column("wording"),
    _column("origin", Text),
    _column("kind", Text),
    _column("lasting", Double),
    _column("timestamp"),
    _column("pinned", Boolean),
    _column("dismissed", Boolean),
    _column("changed", Boolean),
    _column("replaced_by"),
    _column("excerpt", Boolean),
    Index("facts_by_sequence", "user_number", "sequence"),
    Index("facts_by_wording", "user_number", "wording"),
    sqlite_with_rowid=False,
)

summaries = Table(
    "summaries",
    tables,
    _key("user_number"),
    _key("session_hash"),
    _key("sort_time"),  # With `sequence`, the sort key of the last message that it covers.
    _key("sequence"),
    _key("recipe", Text),  # How it was made: one recipe's summary is no use to another.
    Column("slot", Number),  # Holds the text. NULL in a job for the summary model.
    _partial("summary_jobs", "user_number", where="slot IS NULL"),
)

# Hashes of deleted messages, so that a retry, an import or a chat client does not bring them back.
tombstones = Table(
    "tombstones",
    tables,
    _key("user_number"),
    _key("tombstone"),
    _column("content_hash"),
    Column("session_hash", Number),  # NULL if it comes from format 1, which did not record it.
    Column("corrected_in", Number),  # Of an old wording, the sequence number of its message.
    Index("tombstones_by_content", "user_number", "content_hash"),
    sqlite_with_rowid=False,
)

# Deletions and edits whose traces are still to be removed.
erasures = Table(
    "erasures",
    tables,
    Column("id", Number, primary_key=True),
    _column("user_number"),
    _column("bucket", Integer),
    Column("slot", Number),  # Holds the user's id, until the index is clean.
    _column("wipes", Boolean),  # False for an edit, which only takes passages out of the index.
    _column("sweeps", Boolean),  # True while an erased user still has rows.
    sqlite_autoincrement=True,
)

keys = Table(
    "keys",
    tables,
    _key("id", Name),
    _column("digest", Text),
    _column("user_number"),
    _column("read_only", Boolean),
    _column("llm", Boolean),
    _column("system", Boolean),
    _column("created"),
    Index("keys_by_secret", "digest", unique=True),
    Index("keys_of_user", "user_number"),
)
