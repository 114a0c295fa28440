"""What each oversized input costs a server, and what another user feels of it meanwhile.

`python -m benchmarks.oversized [WORD...]` runs the cases whose names hold a word, or all. It needs
Linux. Each case gets a new server with 1,024 descriptors and 4 GiB of data.
"""

import http.client
import io
import json
import socket
import sys
import tempfile
import threading
import time
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.wire import Wire, megabytes, timed
from tests.serving import server_process

_MIB = 2**20
_CAPPED = ["prlimit", "--nofile=1024", f"--data={4 * 2**30}"]
_WRITE, _RECALL, _IMPORT = "/sessions/s/messages", "/recall", "/import"
_PROXY = "/chat/completions"


def _list(item, mebibytes):
    return b"[" + (item + b",") * (int(mebibytes * _MIB) // (len(item) + 1) - 64) + item + b"]"


def _keys(count):
    return b",".join(b'"k%d":0' % number for number in range(count))


def _message(fields):
    return b'{"messages":[{"role":"assistant",%s}]}' % fields


def _messages(messages):
    return json.dumps({"messages": messages}).encode()


def _prose(count, characters):
    def text(n):
        sentences = (f"On trip {n} we saw {k} boats near the harbour. " for k in range(characters))
        return "".join(next(sentences) for _ in range(characters // 44))

    return _messages(
        [{"role": ("user", "assistant")[n % 2], "content": text(n)} for n in range(count)]
    )


def _calls():
    call = {"id": "c", "type": "function", "function": {"name": "tide", "arguments": "{}"}}
    metadata = {f"key{n}": n for n in range(10)}
    return _messages(
        [{"role": "assistant", "tool_calls": [call] * 3, "metadata": metadata}] * 10**4
    )


def _image():
    part = {"type": "image_url", "image_url": {"url": "A" * (32 * _MIB - 1000)}}
    return _messages([{"role": "user", "content": [part]}])


def _zip(content, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.writestr("conversations.json", content)
    return file.getvalue()


def _damaged_lzma():
    packed = _zip(_prose(100, 1000), zipfile.ZIP_LZMA)
    return packed[:60] + bytes(40) + packed[100:]


def _long_conversation():
    """Most of a real one is tool results, which are read but not stored."""

    def node(n):
        message = {
            "id": f"m{n}",
            "author": {"role": "tool" if n % 50 else "user", "name": None, "metadata": {}},
            "content": {"content_type": "text", "parts": [f"Step {n}. " * 40]},
            "metadata": {"results": [{"url": "https://example.org", "rank": k} for k in range(12)]},
        }
        return {"parent": f"m{n - 1}" if n else None, "children": [], "message": message}

    return _zip(json.dumps([{"id": "c", "mapping": {f"m{n}": node(n) for n in range(50_000)}}]))


class _User:
    def __init__(self, server):
        self._address = urlsplit(server.url)
        self._key = Wire(server).call("POST", "/keys", {"user": "big", "llm": True})["secret"]

    def send(self, path, body, method="POST"):
        with closing(http.client.HTTPConnection(self._address.netloc, timeout=300)) as connection:
            headers = {"Authorization": f"Bearer {self._key}"}
            connection.request(method, f"/v1/users/big{path}", body, headers)
            with connection.getresponse() as response:
                response.read()
                return response.status

    def hold(self, count, sent):
        """Opens connections that send this much and no more, for three seconds."""
        with ExitStack() as opened:
            for _ in range(count):
                address = self._address.hostname, self._address.port
                connection = opened.enter_context(socket.create_connection(address))
                connection.setblocking(False)
                connection.send(sent.replace(b"KEY", self._key.encode()))
            time.sleep(3)
        return ["held"]


def _post(path, make_body, times=1, stored=None, method="POST"):
    def prepare(user):
        if stored:
            user.send(_WRITE, stored())
        body = make_body()

        def run():
            with ThreadPoolExecutor(times) as threads:
                return list(threads.map(lambda _: user.send(path, body, method), range(times)))

        return run

    return prepare


def _hold(count, sent):
    return lambda user: lambda: user.hold(count, sent)


def _summaries(times):
    body = b'{"session":"s","strategy":"summary"}'
    return _post(_RECALL, lambda: body, times, stored=lambda: _prose(2500, 2000))


_HALF_SENT = (
    b"POST /v1/users/big/recall HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer KEY\r\n"
    b"Content-Length: 33554432\r\n\r\n" + b" " * _MIB
)
_CASES = {
    "roles, 4 MiB": _post(_RECALL, lambda: b'{"roles":%s}' % _list(b"0", 4)),
    "roles, 0.9 MiB": _post(_RECALL, lambda: b'{"roles":%s}' % _list(b"0", 0.9)),
    "lists, 32 MiB": _post(_WRITE, lambda: _list(b"[]", 32)),
    "strings, 32 MiB": _post(_WRITE, lambda: _list(b'""', 32)),
    "objects to the proxy, 32 MiB": _post(_PROXY, lambda: b'{"tools":%s}' % _list(b"{}", 32)),
    "490,000 unknown keys": _post(_RECALL, lambda: b"{%s}" % _keys(490_000)),
    "490,000 keys in a message": _post(_WRITE, lambda: _message(_keys(490_000))),
    "490,000 keys of metadata": _post(
        _WRITE, lambda: _message(b'"metadata":{%s}' % _keys(490_000))
    ),
    "230,000 tool calls": _post(
        _WRITE, lambda: _message(b'"tool_calls":%s' % _list(b'{"id":""}', 2.2))
    ),
    "text, 31 MiB": _post(_WRITE, lambda: _message(b'"content":"%s"' % (b"a" * 31 * _MIB))),
    "text with an emoji, 31 MiB": _post(
        _WRITE, lambda: _message(b'"content":"%s"' % ("😀".encode() + b"a" * 31 * _MIB))
    ),
    "40 bodies of lists, 32 MiB": _post(_WRITE, lambda: _list(b"[]", 32), 40),
    "40 bodies of unknown keys": _post(_RECALL, lambda: b"{%s}" % _keys(490_000), 40),
    "40 bodies that stall": _hold(40, _HALF_SENT),
    "1,050 silent connections": _hold(1050, b""),
    "1,050 connections with half a header": _hold(1050, b"GET / HTTP/1.1\r\nHost:"),
    "zip, bzip2": _post(_IMPORT, lambda: _zip(b" " * 700 * _MIB, zipfile.ZIP_BZIP2)),
    "zip, damaged LZMA": _post(_IMPORT, _damaged_lzma),
    "zip, a record of lists, 60 MiB": _post(
        _IMPORT, lambda: _zip(b'[{"a":%s}]' % _list(b"[]", 60))
    ),
    "zip, a list of lists, 60 MiB": _post(_IMPORT, lambda: _zip(b"[%s]" % _list(b"[]", 60))),
    "zip, a record of text, 60 MiB": _post(
        _IMPORT, lambda: _zip(b'[{"content":"%s"}]' % (b"a" * 60 * _MIB))
    ),
    "allowed: a conversation of 60 MB": _post(_IMPORT, _long_conversation),
    "allowed: 10,000 messages with tool calls": _post(_WRITE, _calls),
    "allowed: an image of 32 MiB": _post(_WRITE, _image),
    "allowed: a write of 8 MiB": _post(_WRITE, lambda: _prose(4000, 2000)),
    "allowed: its deletion": _post(
        "/sessions/s", lambda: None, stored=lambda: _prose(4000, 2000), method="DELETE"
    ),
    "allowed: 4 summary recalls of 5 MB": _summaries(4),
    "allowed: 40 summary recalls of 5 MB": _summaries(40),
    "allowed: 40 writes that wait": _post(f"{_WRITE}?wait=true", lambda: _prose(4, 1000), 40),
    "allowed: 40 imports": _post(_IMPORT, lambda: _prose(200, 200), 40),
    "allowed: 8,000 metadata keys": _post(
        _WRITE,
        lambda: _messages(
            [
                {
                    "role": "user",
                    "content": "We saw boats near the harbour. " * 3225,
                    "metadata": {chr(48 + n // 90) + chr(35 + n % 90): 0 for n in range(8000)},
                }
            ]
        ),
    ),
}


@contextmanager
def _another_user(server):
    """Gives the times of their recalls and writes, each on a new connection."""
    recalls, writes, done = [], [], threading.Event()

    def call():
        said = [{"role": "user", "content": "I like tea."}]
        writes.append(timed(Wire(server).add, "other", "s", said))
        recalls.append(timed(Wire(server).recall, "other", "What do I drink?"))

    def keep_calling():
        call()
        while not done.wait(0.02):
            call()

    with ThreadPoolExecutor(1) as thread:
        calling = thread.submit(keep_calling)
        try:
            yield recalls, writes
        finally:
            done.set()
        calling.result()


def _measure(prepare, data):
    with server_process(data, prefix=_CAPPED) as server:
        run = prepare(_User(server))
        with _another_user(server):
            time.sleep(0.3)
        # This sets the peak back to what is in use now.
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
        before = megabytes(server.process)
        with _another_user(server) as (recalls, writes):
            began = time.perf_counter()
            statuses = Counter(run())
            seconds = time.perf_counter() - began
        growth = megabytes(server.process, "VmHWM") - before
    answers = ", ".join(map(str, statuses))
    return f"{answers} | {seconds:.2f} | {growth} | {max(recalls):.0f} | {max(writes):.0f}"


def main(words):
    print("| Input | Status | Seconds | Peak growth, MB | Other's recall, ms | Other's write, ms |")
    print("|---|---|---|---|---|---|")
    for name, prepare in _CASES.items():
        if not words or any(word in name for word in words):
            with tempfile.TemporaryDirectory() as scratch:
                print(f"| {name} | {_measure(prepare, Path(scratch) / 'data')} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
