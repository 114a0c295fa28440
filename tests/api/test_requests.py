import json
import socket
from urllib.parse import quote, urlsplit

import pytest

from longrecall import limits
from longrecall.errors import Unavailable
from longrecall.index import edge
from tests.made_up import said

MESSAGES = "/v1/users/ana/sessions/s/messages"


def detail_of(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]


@pytest.mark.parametrize("id", ["kim@example.org", "*", "%", "a b?c#d", "%2F", "我", "x" * 256])
def test_a_history_goes_in_and_out_under_any_id(server, id):
    http, user = server.http, f"/v1/users/{quote(id, safe='')}"
    session = f"{user}/sessions/{quote(id, safe='')}"
    sent = said("My red kayak", id, timestamp="2026-03-01T17:00:00+00:00")
    added = http.post(f"{session}/messages?wait=true", json={"messages": [sent]})
    assert (added.status_code, added.json()) == (201, {"ids": [id], "duplicates": 0})
    stored = sent | {"session": id}
    page = http.get(f"{session}/messages").json()
    assert page == {"messages": [stored], "next": None, "previous": None}
    assert [json.loads(line) for line in http.get(f"{user}/export").iter_lines()] == [stored]
    assert http.get("/v1/users").json()["users"][0]["id"] == id
    (hit,) = http.post(f"{user}/search", json={"query": "boat"}).json()["hits"]
    named = {"id", "session", "role", "name", "timestamp", "text", "excerpt", "score", "metadata"}
    assert hit.keys() == named
    assert http.patch(session, json={"ttl": "36h"}).json()["ttl"] == "36h"
    assert http.delete(f"{user}/messages/{quote(id, safe='')}").json() == {"deleted": 1}


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/v1/users/ana%2Fsessions%2Fs", 422),
        ("/v1/users/ana%0A", 422),
        ("/v1/users/ana%00", 422),
        ("/v1/users/ana%FF", 422),
        ("/v1/users/ana/", 404),
        ("/v1/users/ana/sessions/", 404),
        ("/v1/users/ana/sessions", 405),
    ],
)
def test_a_mangled_path_deletes_nothing(server, memory, path, status):
    memory.add("ana", "s", [said("Keep me")])
    detail_of(server.http.delete(path), status)
    assert memory.status().messages == 1


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 422, "body"),
        (b'{"messages": [', 422, "not JSON"),
        (b"\xff\x00\x01", 400, "UTF-8"),
        (b"[" * 100_000, 400, "nested"),
        (b'{"messages": []}', 422, "at least 1"),
        (b'{"messages": [{"role": "user", "content": "half \\ud83d"}]}', 422, "surrogate"),
        (b'{"messages": [{"role": "user", "\\ud83d": 1}]}', 422, "surrogate"),
        (b'{"messages": [{"role": "user", "metadata": {"a": NaN}}]}', 422, "metadata"),
        (b'{"messages": [{"role": "user", "timestamp": 1772384400000}]}', 422, "milliseconds"),
        (b'{"messages": [{"role": "user"}], "replace": "m"}', 422, "replace"),
        (json.dumps({"messages": [said("x")] * 10_001}).encode(), 422, "at most 10000"),
    ],
    ids=range(11),
)
def test_a_bad_body_gets_a_problem_that_names_the_cause(server, body, status, cause):
    assert cause in detail_of(server.http.post(MESSAGES, content=body), status)


def test_a_body_is_json_whatever_curl_calls_it(server):
    body = "\ufeff" + json.dumps({"messages": [said("Hi")]})
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert server.http.post(MESSAGES, content=body, headers=headers).status_code == 201


def test_a_body_past_the_limit_is_refused_before_it_is_sent(server):
    address = urlsplit(server.url)
    with socket.create_connection((address.hostname, address.port), timeout=30) as connection:
        head = f"POST {MESSAGES} HTTP/1.1\r\nHost: x\r\nContent-Length: {limits.BODY_BYTES + 1}"
        connection.sendall(f"{head}\r\nAuthorization: Bearer {server.key}\r\n\r\n".encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_a_body_of_unstated_length_is_refused_at_the_limit(server):
    chunks = (b" " * 2**20 for _ in range(limits.BODY_BYTES // 2**20 + 1))
    assert "32 MiB" in detail_of(server.http.post(MESSAGES, content=chunks), 413)


@pytest.mark.embedded
def test_a_recall_still_answers_when_the_disk_is_too_full_for_the_index(server, monkeypatch):
    monkeypatch.setattr(edge, "_MIN_FREE_BYTES", 2**62)
    assert server.http.post(MESSAGES, json={"messages": [said("Tea")]}).status_code == 201
    recall = server.http.post("/v1/users/ana/recall", json={"query": "tea"})
    assert "Tea" in recall.json()["context"]
    assert [server.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]


def test_a_store_that_does_not_answer_is_a_503_to_retry(server, memory, monkeypatch):
    def fail(*arguments, **options):
        raise Unavailable("The index does not answer.")

    monkeypatch.setattr(memory, "recall", fail)
    monkeypatch.setattr(memory, "check", fail)
    refusal = server.http.post("/v1/users/ana/recall", json={"query": "tea"})
    assert "does not answer" in detail_of(refusal, 503)
    assert refusal.headers["Retry-After"] == "2"
    assert [server.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]


def test_an_unforeseen_error_is_a_problem_and_its_text_is_not_logged(
    server, memory, monkeypatch, caplog
):
    def fail(user, session, messages, **options):
        raise ValueError(messages[0].text)

    monkeypatch.setattr(memory, "add", fail)
    failure = server.http.post(MESSAGES, json={"messages": [said("PLUM" + "TREE")]})
    assert failure.headers["X-Request-ID"] in detail_of(failure, 500)
    assert "ValueError" in caplog.text
    assert "PLUMTREE" not in caplog.text + failure.text


def test_the_examples_of_the_openapi_page_run(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    order, ran = ["post", "get", "patch", "delete"], 0
    calls = [(method, path) for path in paths for method in paths[path]]
    for method, path in sorted(calls, key=lambda call: order.index(call[0])):
        operation = paths[path][method]
        # Chat and MCP speak other protocols, and are tested with their own clients.
        if {"Chat", "MCP"} & set(operation["tags"]) or "{key}" in path:
            continue
        parameters = [each for each in operation.get("parameters", []) if each["in"] == "path"]
        values = {each["name"]: each["examples"]["example"]["value"] for each in parameters}
        if method == "patch" and path.endswith("/facts/{id}"):
            # The server makes a fact's id, so no example can name one that exists.
            listed = server.http.get(path.removesuffix("/{id}").format(**values)).json()
            values["id"] = listed["facts"][0]["id"]
        body = None
        if content := operation.get("requestBody", {}).get("content"):
            body = next(iter(content.values()))["examples"]["example"]["value"]
        response = server.http.request(method, path.format(**values), json=body)
        assert response.is_success, (path, response.text)
        ran += 1
    assert ran >= 15
