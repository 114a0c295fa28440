"""Through a gateway that passes each call on, and then may lose the answer."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from longrecall import Client, errors
from tests.made_up import said

LOST = "lost"


@pytest.fixture
def mishaps():
    return []


@pytest.fixture
def pauses(monkeypatch):
    pauses = []
    monkeypatch.setattr("longrecall.client.clients.sleep", pauses.append)
    return pauses


@pytest.fixture
def client(server, mishaps, pauses):
    class Gateway(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            answer = server.http.post(self.path, content=body)
            mishap = mishaps.pop(0) if mishaps else None
            if mishap != LOST:
                self.send_response(mishap or answer.status_code)
                self.send_header("Retry-After", "7")
                self.end_headers()
                self.wfile.write(b"<html>" if mishap else answer.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as gateway:
        threading.Thread(target=gateway.serve_forever, args=(0.01,)).start()
        with Client(f"http://127.0.0.1:{gateway.server_port}", "key") as client:
            yield client
        gateway.shutdown()


def test_a_write_whose_answer_was_lost_is_stored_once(client, memory, mishaps, pauses):
    mishaps += [LOST, 503, 429]
    added = client.add("ana", "s", [said("ok"), said("ok")])
    assert [message.id for message in memory.export("ana")] == added.ids
    assert pauses == [0.25, 7, 7]


def test_a_client_gives_up_in_the_end(client, mishaps):
    mishaps += [LOST] * 5
    with pytest.raises(errors.Unavailable, match="No answer from"):
        client.search("ana", "x")
    assert mishaps == [LOST]


def test_a_call_that_is_not_safe_to_repeat_is_sent_once(client, memory, mishaps):
    mishaps.append(LOST)
    with pytest.raises(errors.Unavailable):
        client.keys.create("ana")
    assert len(memory.keys.list()) == 1


@pytest.mark.parametrize("status", [200, 404])
def test_another_kind_of_server_is_called_so(client, mishaps, status):
    mishaps.append(status)
    with pytest.raises(errors.SetupError, match="Check the URL"):
        client.search("ana", "x")
