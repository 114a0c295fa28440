"""What each chat proxy adds to the time to the first token, in a short chat and a long one."""

import http.client
import json
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.history import History
from benchmarks.wire import Wire, percentile, timed
from tests.serving import server_process
from tests.upstream import upstream

LENGTHS = 20, 200
"""How many messages a conversation has before its timed turns."""
_TURNS = 15

_CLIENTS = {
    "chat completions": ("chat/completions", lambda said, _: {"messages": said}),
    "chat completions, only what is new": (
        "chat/completions",
        lambda said, _: {"messages": said[-1:]},
    ),
    "Anthropic": ("v1/messages", lambda said, _: {"messages": said, "max_tokens": 100}),
    "Responses": ("responses", lambda said, _: {"input": said}),
    "Responses, chained": (
        "responses",
        lambda said, last: {"input": said[-1:], "previous_response_id": last},
    ),
}


def measure():
    """Each user also has 700 messages in other sessions."""
    history, figures = History(None), defaultdict(dict)
    with tempfile.TemporaryDirectory() as folder, upstream() as llm:
        urls = "--llm-url", llm.url, "--anthropic-url", llm.url.removesuffix("/v1")
        with server_process(Path(folder, "data"), *urls) as server:
            wire, queries = Wire(server), history.queries()
            wire.add_all("ana", history.messages)
            llm.answer = lambda body: "That is noted."
            for number, (name, client) in enumerate(_CLIENTS.items()):
                url = f"{server.url}/v1/users/ana/sessions/chat{number}"
                chats = Chat(url, server.key, *client), Chat(llm.url, "", *client)
                for length in LENGTHS:
                    while len(chats[0].said) < length:
                        _added(wire, chats, next(queries))
                    added = [_added(wire, chats, next(queries)) for _ in range(_TURNS)]
                    figures[name][length] = percentile(added)
                wire.call("DELETE", f"/users/ana/sessions/chat{number}")
            figures["a write, then a recall"] = _called_apart(wire, queries)
    return figures


def _added(wire, chats, question):
    wire.settle()
    through, direct = (chat.first_token(question) for chat in chats)
    return through - direct


def _called_apart(wire, queries):
    times = []
    for _ in range(max(LENGTHS) // 2 + _TURNS):
        wire.settle()
        write = timed(wire.add, "ana", "apart", [{"role": "user", "content": next(queries)}])
        times.append(write + timed(wire.recall, "ana", None, session="apart"))
        wire.add("ana", "apart", [{"role": "assistant", "content": "That is noted."}])
    return {length: percentile(times[length // 2 :][:_TURNS]) for length in LENGTHS}


class Chat:
    def __init__(self, base_url, key, path, fields_of):
        self._url, self._headers = urlsplit(base_url), {"Authorization": f"Bearer {key}"}
        self._connection = http.client.HTTPConnection(self._url.netloc)
        self._path, self._fields_of, self._last = f"{self._url.path}/{path}", fields_of, None
        # Anthropic's clients add the version themselves, to a base URL that lacks it.
        self._path = self._path.replace("/v1/v1/", "/v1/")
        self.said = []

    def first_token(self, question):
        """Milliseconds. The rest of the stream is read afterwards."""
        self.said.append({"role": "user", "content": question})
        began = time.perf_counter()
        body = {"model": "chat", "stream": True} | self._fields_of(self.said, self._last)
        self._connection.request("POST", self._path, json.dumps(body).encode(), self._headers)
        response = self._connection.getresponse()
        assert response.status == 200, response.read()
        next(line for line in response if b'"That' in line)
        elapsed = (time.perf_counter() - began) * 1000
        for line in response.read().splitlines():
            if line.startswith(b"data:") and b'"response.completed"' in line:
                self._last = json.loads(line.removeprefix(b"data:"))["response"]["id"]
        self.said.append({"role": "assistant", "content": "That is noted."})
        return elapsed
