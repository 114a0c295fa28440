"""Recall as one user's history grows, and as the number of users does."""

import itertools
import os
import random
import shutil
import time
from collections import defaultdict

from benchmarks.synthetic import fill
from benchmarks.wire import Wire, megabytes, percentile, timed
from tests.serving import server_process

HISTORIES = {"x1": 700, "x10": 7000, "x100": 70_000}
_USERS, _EACH = int(os.getenv("BENCHMARK_CROWD", "2000")), 500


def measure(history, scratch):
    fill(scratch / "histories", history, HISTORIES)
    times, queries = defaultdict(list), history.queries()
    with server_process(scratch / "histories") as server:
        wire = Wire(server)
        for query, user in zip(itertools.islice(queries, 600), itertools.cycle(HISTORIES)):
            times[user].append(timed(wire.recall, user, query))
    return {f"recall ms at {HISTORIES[user]:,}": percentile(each) for user, each in times.items()}


def copy_of_histories(history, scratch):
    """A folder to do harm to. It has no index, so each user's first recall refills theirs."""
    fill(scratch / "histories", history, HISTORIES)
    shutil.rmtree(scratch / "copy", ignore_errors=True)
    no_index = shutil.ignore_patterns("index")
    return shutil.copytree(scratch / "histories", scratch / "copy", ignore=no_index)


def measure_crowd(history, scratch):
    crowd = {f"u{number}": _EACH for number in range(_USERS)}
    fill(scratch / "alone", history, {"u0": _EACH})
    fill(scratch / "crowd", history, crowd)
    users, alone, crowded = random.Random(0).sample(list(crowd), _USERS), [], []
    with server_process(scratch / "alone") as small:
        began = time.perf_counter()
        with server_process(scratch / "crowd") as large:
            ready = time.perf_counter() - began
            one, many = Wire(small), Wire(large)
            # Every recall is for a user who has not been asked about since the start.
            for user, query in zip(users, history.queries(), strict=False):
                alone.append(timed(one.recall, "u0", query))
                crowded.append(timed(many.recall, user, query))
            memory = megabytes(large.process, "RssAnon")
            many.call("DELETE", f"/users/{users[0]}/sessions/s0")
            erased = timed(many.settle)
            many.add_all(users[0], history.like_these(100))
            many.settle()
    return {
        "messages": _USERS * _EACH,
        "one user alone ms": percentile(alone),
        "among all ms": percentile(crowded),
        "among all, slowest ms": percentile(crowded, 100),
        "seconds to ready": round(ready, 1),
        "MB that is not file cache": memory,
        "seconds to wipe an erasure": round(erased / 1000, 1),
    }
