"""32 clients write, recall, list and delete: `python -m benchmarks.soak [MINUTES]`."""

import itertools
import json
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.history import History
from benchmarks.wire import Wire, megabytes
from tests.serving import server_process

_CLIENTS, _SESSION_TURNS, _SESSIONS_KEPT = 32, 20, 3


def run(data, minutes):
    history, end = History(None), time.monotonic() + minutes * 60

    def converse(user):
        wire, chance, queries = Wire(server), random.Random(user), history.queries()
        calls, errors = 0, []
        for turn in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
            number, step = divmod(turn, _SESSION_TURNS)
            path = f"/users/{user}/sessions/s{number}"
            said = {"role": "user", "content": chance.choice(history.messages)["content"]}
            strategy = chance.choice(["recall", "recall", "hybrid"])
            asked = {"query": next(queries), "session": f"s{number}", "strategy": strategy}
            steps = [
                ("POST", f"{path}/messages", {"messages": [said]}),
                ("POST", f"/users/{user}/recall", asked),
                ("GET", f"{path}/messages"),
            ]
            if step == 0:
                steps.append(("DELETE", f"/users/{user}/sessions/s{number - _SESSIONS_KEPT}"))
            for each in steps:
                calls += 1
                try:
                    wire.call(*each)
                except RuntimeError as error:
                    errors.append(str(error))
        return calls, errors

    with server_process(data) as server, ThreadPoolExecutor(_CLIENTS) as threads:
        clients = threads.map(converse, [f"u{number}" for number in range(_CLIENTS)])
        memory = []
        for _ in range(minutes):
            time.sleep(60)
            memory.append(megabytes(server.process, "RssAnon"))
        calls, errors = zip(*clients, strict=True)
    return {"calls": sum(calls), "errors": [*itertools.chain(*errors)], "MB each minute": memory}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        figures = run(Path(scratch) / "data", int(sys.argv[1]) if sys.argv[1:] else 10)
    print(json.dumps(figures))
    sys.exit(bool(figures["errors"]))
