"""Recall while the server is busy: with an import, with an erasure, with other clients."""

import itertools
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from types import SimpleNamespace

from benchmarks.sizes import copy_of_histories
from benchmarks.wire import Wire, percentile, timed
from tests.serving import server_process

_CLIENTS = 16
_PAUSE = 0.02


def measure(history, scratch):
    queries, drawing = history.queries(), threading.Lock()

    def recall_until(done, pause):
        wire, times = Wire(server), []
        while not done():
            with drawing:
                query = next(queries)
            times.append(timed(wire.recall, "x1", query))
            time.sleep(pause)
        return times

    def recall_for(seconds, pause=0):
        end = time.monotonic() + seconds
        return recall_until(lambda: time.monotonic() > end, pause)

    with server_process(copy_of_histories(history, scratch)) as server:
        wire = Wire(server)
        figures = {
            "seconds to refill a lost index of 70,000": round(
                timed(wire.recall, "x100", "tea") / 1000, 1
            )
        }
        wire.recall("x1", "tea")
        figures["idle p95 ms"] = percentile(recall_for(8, _PAUSE), 95)

        figures["recalls a second, 1 client"] = round(len(recall_for(8)) / 8)
        with ThreadPoolExecutor(_CLIENTS) as threads:
            times = list(itertools.chain(*threads.map(recall_for, [8] * _CLIENTS)))
        figures[f"recalls a second, {_CLIENTS} clients"] = round(len(times) / 8)
        figures[f"p99 ms, {_CLIENTS} clients"] = percentile(times, 99)

        wire.call("DELETE", "/users/x100/sessions/s0")
        began = time.monotonic()
        times = recall_until(lambda: not wire.call("GET", "/status")["erasing"], _PAUSE)
        wiping = time.monotonic() - began
        figures["seconds to wipe an erasure among 70,000"] = round(wiping, 1)
        figures["p95 ms while it is wiped"] = percentile(times, 95)
        figures["p95 ms over that minute"] = percentile(times + recall_for(60 - wiping, _PAUSE), 95)

        with ProcessPoolExecutor(1) as importer:
            address = SimpleNamespace(url=server.url, key=server.key)
            importing = importer.submit(_import, address, history.like_these(30_000))
            times = recall_until(importing.done, _PAUSE)
            figures["p95 ms during an import"] = percentile(times, 95)
            figures["imported a second meanwhile"] = importing.result()
        figures["p95 ms while it is embedded"] = percentile(recall_for(8, _PAUSE), 95)
    return figures


def _import(server, messages):
    return round(len(messages) / timed(Wire(server).add_all, "bulk", messages) * 1000)
