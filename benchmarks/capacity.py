"""Bytes and CPU a message, for docs/capacity.md.

LONGRECALL_TEST_DATABASE_URL names a PostgreSQL on this machine, whose processes are read in /proc.
"""

import itertools
import os
from pathlib import Path

from benchmarks.postgres import empty_database
from benchmarks.synthetic import fill
from benchmarks.wire import Wire, megabytes
from longrecall.admin.move import move
from longrecall.folder import DataFolder
from longrecall.settings import Settings
from tests.qdrant_stand_in import StandIn
from tests.serving import server_process

_USERS, _EACH, _CALLS = 8, 1000, 200
_TABLES = """
    SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
    WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace
"""
_BACKENDS = "SELECT pid FROM pg_stat_activity WHERE application_name = 'measured'"


def measure(history, scratch):
    # Empty files and tables take room too, so it is the growth that counts.
    few, many = (_bytes(history, scratch / f"each-{each}", each) for each in (1, _EACH))
    figures = {name: round((many[name] - few[name]) / (_USERS * (_EACH - 1))) for name in many}
    texts = [message["content"].encode() for message in history.like_these(_EACH)]
    figures["bytes of text"] = round(sum(map(len, texts)) / _EACH)

    with server_process(scratch / "single") as server:
        figures |= _cpu(server, history, {"single server": lambda: [server.process.pid]})
    with empty_database() as (postgres, url), StandIn() as qdrant:
        variables = {"LONGRECALL_DATABASE_URL": f"{url}&application_name=measured"}
        with server_process(scratch / "replica", "--qdrant-url", qdrant.url, env=variables) as one:
            parts = {
                "replica": lambda: [one.process.pid],
                "PostgreSQL": lambda: [pid for (pid,) in postgres.execute(_BACKENDS)],
            }
            figures |= _cpu(one, history, parts)
            figures["MB of a replica"] = megabytes(one.process)
    return figures


def _bytes(history, data, each):
    fill(data, history, {f"u{number}": each for number in range(_USERS)})
    folder = DataFolder(data)
    sizes = {
        "bytes in SQLite": folder.log.stat().st_size,
        "bytes in the index": sum(file.stat().st_blocks * 512 for file in folder.index.rglob("*")),
    }
    with empty_database() as (postgres, url):
        move(Settings(data=data, database_url=url), "postgresql")
        return sizes | {"bytes in PostgreSQL": postgres.execute(_TABLES).fetchone()[0]}


def _cpu(server, history, parts):
    """`parts` gives the processes of each part. Messages come one a call, and are embedded."""
    wire, messages = Wire(server), history.like_these(_EACH)
    wire.add_all("ana", messages[:-_CALLS])
    wire.settle()

    def write():
        for message in messages[-_CALLS:]:
            path = f"/users/ana/sessions/{message['session']}/messages?wait=true"
            wire.call("POST", path, {"messages": [message]})

    def recall():
        for query in itertools.islice(history.queries(), _CALLS):
            wire.recall("ana", query, session="s0")

    figures = {}
    for work in write, recall:
        before = {part: _milliseconds(processes()) for part, processes in parts.items()}
        work()
        for part, processes in parts.items():
            spent = _milliseconds(processes()) - before[part]
            figures[f"CPU ms a {work.__name__}, {part}"] = round(spent / _CALLS, 1)
    return figures


def _milliseconds(pids):
    stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) * 1000 / os.sysconf("SC_CLK_TCK")
