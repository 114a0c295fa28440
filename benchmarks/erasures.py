"""Erases among steady writes on a large log, and searches every file for what was erased.

`python -m benchmarks.erasures 20`
"""

import json
import random
import re
import sqlite3
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx

from benchmarks import synthetic
from benchmarks.history import History
from tests.made_up import written_parts
from tests.serving import eventually, server_process

USERS, MESSAGES_EACH = 40, 3500
_MARK = re.compile(rb"ERASED-\d+-")


def post(http, user, session, texts):
    messages = [{"role": "user", "content": text} for text in texts]
    path = f"/v1/users/{user}/sessions/{session}/messages"
    return http.post(path, json={"messages": messages}).raise_for_status().json()["ids"]


def keep_writing(server, stopped, seed):
    chance, count = random.Random(seed), 0
    with httpx.Client(base_url=server.url, headers=server.http.headers, timeout=60) as http:
        while not stopped.wait(0.02):
            text = f"Note {count} stays. " * chance.choice([1, 5, 40])
            count += len(post(http, f"user{chance.randrange(USERS)}", "steady", [text]))
    return count


def erase_some(http, mark, chance):
    """Sessions of 20 users, single messages, and a whole user. Ids carry the mark too."""
    doomed = [f"/v1/users/{mark}user"]
    for _ in range(3):
        for number in range(20):
            user, texts = f"user{number}", [f"{mark} " * chance.choice([1, 9, 150]) for _ in "ab"]
            post(http, user, f"{mark}session", texts)
            post(http, f"{mark}user", "s", texts[:1])
            doomed += [f"/v1/users/{user}/messages/{id}" for id in post(http, user, "s", texts[:1])]
    doomed += [f"/v1/users/user{number}/sessions/{mark}session" for number in range(20)]
    for path in doomed:
        assert http.delete(path).json()["deleted"]


def marks_in(data):
    files = (path for path in data.rglob("*") if path.is_file())
    found = ((path, _MARK.search(part)) for path in files for part in written_parts(path))
    return sorted({f"{match[0].decode()} in {path.name}" for path, match in found if match})


def run(data, runs):
    synthetic.fill(data, History(None), {f"user{n}": MESSAGES_EACH for n in range(USERS)})
    chance, stopped, faults, seconds = random.Random(0), threading.Event(), [], []
    with server_process(data) as server, ThreadPoolExecutor() as threads:
        writers = [threads.submit(keep_writing, server, stopped, seed) for seed in range(2)]
        try:
            for number in range(runs):
                erase_some(server.http, f"ERASED-{number}-", chance)
                began = time.monotonic()
                eventually(lambda: server.http.get("/v1/status").json()["erasing"] == 0, 300)
                seconds.append(round(time.monotonic() - began, 1))
                faults += marks_in(data)
        finally:
            stopped.set()
        written = sum(writer.result() for writer in writers)
    with closing(sqlite3.connect(data / "log.sqlite")) as db:
        integrity = db.execute("PRAGMA integrity_check").fetchone()[0]
    return {
        "runs": runs,
        "log MB": (data / "log.sqlite").stat().st_size // 10**6,
        "writes meanwhile": written,
        "seconds until wiped, at most": max(seconds),
        "faults": faults + ([] if integrity == "ok" else [integrity]),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        figures = run(Path(scratch) / "data", int(sys.argv[1]) if sys.argv[1:] else 20)
    print(json.dumps(figures, indent=2))
    sys.exit(bool(figures["faults"]))
