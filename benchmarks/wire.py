"""A thin HTTP client, so that the timings are the server's, and the arithmetic of timings."""

import http.client
import json
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from benchmarks.history import by_session


class Wire:
    def __init__(self, server):
        self._connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=600)
        self._headers = {"Authorization": f"Bearer {server.key}"}

    def call(self, method, path, body=None):
        payload = None if body is None else json.dumps(body).encode()
        self._connection.request(method, f"/v1{path}", payload, self._headers)
        response = self._connection.getresponse()
        content = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {content[:300]!r}")
        return (
            json.loads(content)
            if response.getheader("content-type") == "application/json"
            else content
        )

    def recall(self, user, query, **fields):
        return self.call("POST", f"/users/{user}/recall", {"query": query, **fields})

    def add(self, user, session, messages):
        return self.call(
            "POST", f"/users/{user}/sessions/{session}/messages", {"messages": messages}
        )

    def add_all(self, user, messages):
        for session, batch in by_session(messages):
            self.add(user, session, batch)

    def settle(self):
        """Waits until nothing is left to embed or erase."""
        while (status := self.call("GET", "/status"))["pending"] or status["erasing"]:
            time.sleep(0.05)


def timed(call, *arguments, **options):
    """Milliseconds."""
    began = time.perf_counter()
    call(*arguments, **options)
    return (time.perf_counter() - began) * 1000


def percentile(times, share=50):
    return round(float(np.percentile(times, share)), 2)


def megabytes(process, kind="VmRSS"):
    """`RssAnon` is the memory that is not file cache."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return round(int(status.partition(f"{kind}:")[2].split()[0]) * 1024 / 1e6)
