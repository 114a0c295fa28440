import sys
from contextlib import ExitStack, suppress

import pytest

from longrecall.api import connections
from tests.api.sockets import answer_on, begin_post, connect
from tests.made_up import said
from tests.serving import server_process

WITHOUT_KEY = [
    b"",
    b"GET /healthz HTTP/1.1\r\nHost:",
    b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n",
    b"POST /v1/users/ana/recall HTTP/1.1\r\nHost: x\r\nContent-Length: 1000000\r\n\r\n{",
]

# Runs the server with 256 descriptors.
CRAMPED = """
import resource, runpy, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
sys.argv = sys.argv[3:]
runpy.run_module("longrecall", run_name="__main__")
"""


def read_to_end(connection):
    with suppress(ConnectionResetError):
        while connection.recv(4096):
            pass


@pytest.mark.parametrize("sent", WITHOUT_KEY)
def test_a_connection_without_a_key_is_timed_out_and_one_in_a_call_is_not(
    server, monkeypatch, sent
):
    monkeypatch.setattr(connections, "_KEYLESS_SECONDS", 0.5)
    with begin_post(server, "/v1/users/ana/recall", 2) as calling, connect(server) as keyless:
        keyless.sendall(sent)
        read_to_end(keyless)
        calling.sendall(b"{}")
        assert answer_on(calling)[0] == 200


def test_dribbled_headers_do_not_put_the_deadline_off(server, monkeypatch):
    def dribble():
        for _ in range(500):
            connection.sendall(b"a")
            with suppress(TimeoutError):
                connection.recv(1)

    monkeypatch.setattr(connections, "_KEYLESS_SECONDS", 0.3)
    with connect(server) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: ")
        connection.settimeout(0.02)
        with pytest.raises(ConnectionError):
            dribble()


@pytest.mark.parametrize(
    "sent",
    [
        b"GET / HTTP/1.1\r\nHost: " + b"a" * 2**16,
        b"GET / HTTP/1.1\r\nHost: x\r\n" + b"a: b\r\n" * 200,
        b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n" * 100,
    ],
    ids=["long", "many", "pipelined"],
)
def test_oversized_headers_are_refused(server, sent):
    with connect(server) as connection:
        connection.sendall(sent)
        assert connection.recv(12) == b"HTTP/1.1 400"


@pytest.mark.usefixtures("encoder")
def test_more_connections_than_descriptors_shut_nobody_out(tmp_path):
    with (
        server_process(tmp_path / "data", prefix=[sys.executable, "-c", CRAMPED]) as server,
        begin_post(server, "/v1/users/ana/recall", 2) as calling,
        ExitStack() as opened,
    ):
        for sent in WITHOUT_KEY * 75:
            opened.enter_context(connect(server)).sendall(sent)
        calling.sendall(b"{}")
        assert answer_on(calling)[0] == 200
        assert server.http.post("/v1/users/ben/import", json=[said("Tea")]).json()["added"] == 1
        [hit] = server.http.post("/v1/users/ben/search", json={"query": "tea"}).json()["hits"]
        assert hit["text"] == "Tea"
