"""Calls that are under way when their key is revoked, or when the server is told to stop."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from longrecall import Memory
from longrecall.api import caller
from tests.api.sockets import answer_on, begin_post
from tests.importers.samples import lines
from tests.made_up import said
from tests.serving import eventually, server_process


@pytest.mark.parametrize("erased", [False, True])
@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("recall", {"query": "tea"}),
        ("sessions/s/messages", {"messages": [said("Tea")]}),
        ("sessions/s/messages", {"messages": [said("Tea " * 10_000)]}),
        ("import", [said("Tea")]),
    ],
    ids=["recall", "write", "large write", "import"],
)
def test_a_key_that_is_revoked_while_its_body_arrives_does_nothing(
    server, memory, monkeypatch, path, body, erased
):
    # On a fast disk all of this could be over before the key counts as having waited.
    monkeypatch.setattr(caller, "_FRESH_SECONDS", 0)
    key, content = memory.keys.create("ana"), json.dumps(body).encode()
    with begin_post(server, f"/v1/users/ana/{path}", len(content), key.secret) as connection:
        memory.forget_user("ana") if erased else memory.keys.revoke(key.id)
        connection.sendall(content)
        assert answer_on(connection)[0] == 401
    assert memory.status().messages == 0


def test_an_import_stops_once_its_key_is_revoked(server, memory, monkeypatch):
    key, real = memory.keys.create("ana"), memory.add

    def add_and_revoke(*arguments, **options):
        memory.keys.revoke(key.id)
        return real(*arguments, **options)

    monkeypatch.setattr(memory, "add", add_and_revoke)
    content = lines(said("One", session="a"), said("Two", session="b"))
    headers = {"Authorization": f"Bearer {key.secret}"}
    refusal = server.http.post("/v1/users/ana/import", content=content, headers=headers)
    assert (refusal.status_code, refusal.json()["imported"]["added"]) == (401, 1)
    assert [message.text for message in memory.export("ana")] == ["One"]


def test_an_export_breaks_off_once_its_key_is_revoked(server, memory, monkeypatch, caplog):
    memory.add("ana", "s", [said(f"Note {number}") for number in range(120)])
    key, real = memory.keys.create("ana"), memory.export

    def export_and_revoke(user):
        memory.keys.revoke(key.id)
        yield from real(user)

    monkeypatch.setattr(memory, "export", export_and_revoke)
    headers, read = {"Authorization": f"Bearer {key.secret}"}, []
    with (
        server.http.stream("GET", "/v1/users/ana/export", headers=headers) as response,
        pytest.raises(httpx.RemoteProtocolError),
    ):
        read.extend(response.iter_lines())
    assert len(read) == 50
    assert "failed" not in caplog.text


@pytest.mark.usefixtures("encoder")
def test_imports_are_told_what_was_stored_when_the_server_stops(tmp_path):
    content = lines(*(said(f"Note {number}", session=f"s{number}") for number in range(100_000)))
    with (
        server_process(tmp_path / "data") as server,
        ThreadPoolExecutor(1) as thread,
        begin_post(server, "/v1/users/ben/import", 100) as stalled,
    ):
        importing = thread.submit(server.http.post, "/v1/users/ana/import", content=content)
        eventually(lambda: server.http.get("/v1/status").json()["messages"])
        server.process.terminate()
        refusal, (status, problem) = importing.result(), answer_on(stalled)
        assert server.process.wait(60) == 0
    assert (refusal.status_code, status, problem["imported"]["added"]) == (503, 503, 0)
    assert refusal.headers["content-type"] == "application/problem+json"
    assert "graceful shutdown exceeded" not in server.output.read_text()
    with Memory.open(tmp_path / "data") as memory:
        assert memory.status().messages == refusal.json()["imported"]["added"] > 0
