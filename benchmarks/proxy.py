"""What the chat proxy adds to the time to the first token, beside one write and one recall."""

import http.client
import json
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.history import History
from benchmarks.wire import Wire, percentile, timed
from tests.serving import server_process
from tests.upstream import upstream

CLIENTS = {"new_only": 1, "whole_history": 10_000}
"""How many of its last messages each kind of client sends."""


def measure(turns=60):
    """Each client's conversation grows to twice `turns` messages, beside 700 in other sessions."""
    history = History(None)
    with (
        tempfile.TemporaryDirectory() as folder,
        upstream() as llm,
        server_process(Path(folder, "data"), "--llm-url", llm.url) as server,
    ):
        wire, queries = Wire(server), history.queries()
        streams = {"direct": Streams(llm.url, "")}
        for user in "parts", *CLIENTS:
            wire.add_all(user, history.messages)
        for user in CLIENTS:
            streams[user] = Streams(f"{server.url}/v1/users/{user}/sessions/now", server.key)
        times = {name: [] for name in ("write", "recall", *streams)}
        messages = []
        for turn in range(turns):
            answer = {"role": "assistant", "content": f"This is answer {turn}."}
            llm.answer = lambda body, answer=answer: answer["content"]
            messages.append({"role": "user", "content": next(queries)})
            wire.settle()
            times["write"].append(timed(wire.add, "parts", "now", messages[-1:]))
            times["recall"].append(timed(wire.recall, "parts", None, session="now"))
            wire.add("parts", "now", [answer])
            for name, stream in streams.items():
                wire.settle()
                times[name].append(stream.first_token(messages[-CLIENTS.get(name, 1) :]))
            messages.append(answer)
    ms = {name: percentile(each) for name, each in times.items()}
    added = {f"added_{name}_ms": round(ms[name] - ms["direct"], 2) for name in CLIENTS}
    return {f"{name}_ms": ms[name] for name in ("direct", "write", "recall")} | added


class Streams:
    def __init__(self, base_url, key):
        self._url, self._headers = urlsplit(base_url), {"Authorization": f"Bearer {key}"}
        self._connection = http.client.HTTPConnection(self._url.netloc)

    def first_token(self, messages):
        """Milliseconds. The rest of the stream is read afterwards."""
        began = time.perf_counter()
        body = json.dumps({"model": "chat", "messages": messages, "stream": True}).encode()
        self._connection.request("POST", f"{self._url.path}/chat/completions", body, self._headers)
        response = self._connection.getresponse()
        next(line for line in response if b'"content"' in line)
        elapsed = (time.perf_counter() - began) * 1000
        response.read()
        return elapsed
