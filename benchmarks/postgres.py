"""PostgreSQL against SQLite, call by call in turn.

LONGRECALL_TEST_DATABASE_URL names the database. Both servers use the embedded index.
"""

import itertools
from collections import defaultdict
from contextlib import contextmanager

import psycopg

from benchmarks.synthetic import fill
from benchmarks.wire import Wire, percentile, timed
from longrecall.admin.backup import backup
from longrecall.admin.move import move
from longrecall.settings import Settings
from tests.backends import DATABASE_URL, fresh_schema
from tests.serving import server_process

_MESSAGES, _RECALLS, _WRITES = 7000, 300, 100


def measure(history, scratch):
    original, moved = scratch / "on-sqlite", scratch / "on-postgresql"
    fill(original, history, {"ana": _MESSAGES})
    backup(Settings(data=original), moved)
    with empty_database() as (_, url):
        moving = timed(move, Settings(data=moved, database_url=url), "postgresql")
        with (
            server_process(original) as first,
            server_process(moved, env={"LONGRECALL_DATABASE_URL": url}) as second,
        ):
            times = _in_turn({"SQLite": Wire(first), "PostgreSQL": Wire(second)}, history)
    figures = {"messages moved a second": round(_MESSAGES / moving * 1000)}
    for call in "recall", "write":
        sqlite, postgres = (percentile(times[call, name]) for name in ("SQLite", "PostgreSQL"))
        figures |= {
            f"{call} ms on SQLite": sqlite,
            f"{call} ms on PostgreSQL": postgres,
            f"{call} ratio": round(postgres / sqlite, 2),
        }
    return figures


@contextmanager
def empty_database():
    """A connection to a new schema, and its URL."""
    if not DATABASE_URL:
        raise SystemExit("Name a PostgreSQL database with LONGRECALL_TEST_DATABASE_URL.")
    with psycopg.connect(DATABASE_URL, autocommit=True) as postgres, fresh_schema(postgres) as url:
        yield postgres, url


def _in_turn(wires, history):
    times = defaultdict(list)
    for query in itertools.islice(history.queries(), _RECALLS):
        for name, wire in wires.items():
            times["recall", name].append(timed(wire.recall, "ana", query, session="s0"))
    for message in history.like_these(_WRITES):
        for name, wire in wires.items():
            times["write", name].append(timed(wire.add, "ana", "new", [message]))
            wire.settle()
    return times
