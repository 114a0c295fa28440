"""A client that gives up on a request, at a known moment rather than after a time."""

import json
import threading
from contextlib import closing
from http.client import HTTPConnection

from tests.serving import eventually


def give_up_on(server, llm, path, body):
    """Hangs up once the model has been asked, and only then lets it answer "Late."."""
    gate = threading.Event()
    llm.answer = lambda body: gate.wait(120) and "Late."
    with closing(HTTPConnection(server.url.removeprefix("http://"))) as connection:
        connection.request(
            "POST", path, json.dumps(body), {"Authorization": f"Bearer {server.key}"}
        )
        eventually(lambda: llm.requests)
    # By the time that the server answers a later request, it has seen the connection close.
    server.http.get("/healthz")
    gate.set()
