"""Recall and writes beside the plain recipe and mem0, taking turns in one run."""

import itertools
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.history import by_session
from benchmarks.wire import Wire, megabytes, percentile, timed
from longrecall.settings import DEFAULT_MODEL
from longrecall_embeddings import load_encoder
from tests.serving import server_process

_BATCH, _ROUNDS, _QUERIES_A_ROUND = 20, 6, 30
_COPIES = 10


def measure(history, scratch):
    encoder = load_encoder(DEFAULT_MODEL)
    messages, figures = history.messages, {"messages": len(history.messages)}
    batches = [messages[start : start + _BATCH] for start in range(0, len(messages), _BATCH)]
    with ExitStack() as running:
        began = time.perf_counter()
        server = running.enter_context(server_process(scratch / "peers"))
        figures["seconds to ready"] = round(time.perf_counter() - began, 1)
        wire, peers = Wire(server), {}
        for name, python in (
            ("recipe", sys.executable),
            ("mem0", os.getenv("BENCHMARK_MEM0_PYTHON")),
        ):
            if python:
                peer = peers[name] = running.enter_context(_peer(python, name, scratch))
                peer("add", messages[:1])
                spent = sum(peer("add", batch) for batch in batches)
                figures[f"{name} writes a second"] = round(len(messages) / spent * 1000)

        figures |= _writes(wire, messages, batches)
        wire.add_all("u", messages)
        for copy in range(_COPIES):
            again = [m | {"id": None, "session": f"{copy}-{m['session']}"} for m in messages]
            wire.add_all("copies", again)
        wire.settle()
        session, _ = list(by_session(messages))[-1]
        contestants = {
            f"{name} search": lambda q, p=peer: p("search", q) for name, peer in peers.items()
        }
        contestants |= {
            "recall": lambda query: timed(wire.recall, "u", query),
            "recall in a session": lambda query: timed(wire.recall, "u", query, session=session),
            "copies recall": lambda query: timed(wire.recall, "copies", query),
            "embedding alone": lambda query: timed(encoder.encode_query, query),
        }
        times, streams = defaultdict(list), defaultdict(history.queries)
        for _ in range(_ROUNDS):
            for name, contestant in contestants.items():
                # The two kinds of recall share a server, so they share a stream and never repeat.
                queries = itertools.islice(streams[name.split()[0]], _QUERIES_A_ROUND)
                times[name] += [contestant(query) for query in queries]
        figures |= {f"{name} ms": percentile(each) for name, each in times.items()}
        return figures | {"server MB": megabytes(server.process)}


def _writes(wire, messages, batches):
    wire.add_all("warm", messages[:20])
    wire.settle()
    durable, embedded, single = [], [], []
    for number in range(3):
        written = sum(timed(wire.add, f"bulk{number}", "s", batch) for batch in batches)
        durable.append(written)
        embedded.append(written + timed(wire.settle))
    for message in messages[:100]:
        single.append(timed(wire.add, "single", "s", [message]))
        # As in a chat, the next message comes after this one is embedded.
        time.sleep(0.03)
    return {
        "writes a second, findable by words": round(len(messages) / percentile(durable) * 1000),
        "writes a second, embedded": round(len(messages) / percentile(embedded) * 1000),
        "one write ms": percentile(single),
    }


@contextmanager
def _peer(python, name, scratch):
    command = [python, "-P", Path(__file__).with_name("peer.py"), name, scratch / name]
    with (
        (scratch / f"{name}.output").open("w") as output,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=output, text=True
        ) as process,
    ):

        def call(method, argument):
            print(json.dumps([method, argument]), file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise RuntimeError(Path(output.name).read_text())
            return float(answer)

        yield call
