import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from longrecall import limits
from longrecall.api import bodies, middleware
from longrecall.api.quotas import Quota
from tests.api.sockets import answer_on, begin_post
from tests.made_up import said
from tests.serving import eventually

WRITE = {"messages": [said("Tea")]}
LARGE = {"messages": [said("Tea", padding="x" * 2**20)]}


def served_as_usual(server, write=WRITE):
    written = server.http.post("/v1/users/ben/sessions/s/messages?wait=true", json=write)
    again = server.http.post("/v1/users/ben/sessions/s/messages", json=write)
    imported = server.http.post("/v1/users/ben/import", json=write)
    recalled = server.http.post("/v1/users/ben/recall", json={"query": "tea"})
    statuses = [each.status_code for each in (written, again, imported, recalled)]
    return statuses == [201, 201, 200, 200]


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("recall", "recall", {"query": "tea"}),
        ("add", "sessions/s/messages", WRITE),
        ("add", "sessions/s/messages?wait=true", LARGE),
        ("add", "import", WRITE),
    ],
    ids=["recall", "write", "large write that waits", "import"],
)
def test_one_users_stuck_calls_hold_up_nobody_else(server, memory, monkeypatch, method, path, body):
    real, stuck, released = getattr(memory, method), threading.Event(), threading.Event()

    def stick(user, *arguments, **options):
        if user == "ana":
            stuck.set()
            released.wait()
        return real(user, *arguments, **options)

    monkeypatch.setattr(memory, method, stick)
    with ThreadPoolExecutor(70) as threads:
        calls = [
            threads.submit(server.http.post, f"/v1/users/ana/{path}", json=body) for _ in range(70)
        ]
        try:
            assert stuck.wait(30)
            assert served_as_usual(server, LARGE)
        finally:
            released.set()
    assert all(call.result().is_success for call in calls)


def test_one_users_stalled_bodies_hold_up_nobody_else(server, monkeypatch):
    monkeypatch.setattr(limits, "CALLS_IN_FLIGHT", 20)
    with ExitStack() as opened:
        for _ in range(20):
            stalled = begin_post(server, "/v1/users/ana/recall", limits.BODY_BYTES)
            opened.enter_context(stalled).sendall(b" " * 2**15)
        assert served_as_usual(server, LARGE)
        assert server.http.get("/v1/users/ana/sessions").status_code == 429
    eventually(lambda: server.http.get("/v1/users/ana/sessions").is_success)
    assert server.http.post("/v1/users/ana/sessions/s/messages", json=LARGE).status_code == 201


@pytest.mark.parametrize("path", ["recall", "import"])
def test_a_body_that_stalls_is_timed_out(server, monkeypatch, path):
    monkeypatch.setattr(middleware, "_MAX_STALL_SECONDS", 0.2)
    with begin_post(server, f"/v1/users/ana/{path}", 100) as connection:
        connection.sendall(b"{")
        status, problem = answer_on(connection)
        assert (status, connection.recv(1)) == (408, b"")
    assert "stalled" in problem["detail"]


def test_the_server_answers_while_a_large_body_is_checked(server, monkeypatch):
    real, probes = bodies.checked, []

    def probe_and_check(kind, value):
        probes.append(server.http.get("/healthz", timeout=10).status_code)
        return real(kind, value)

    monkeypatch.setattr(bodies, "checked", probe_and_check)
    assert server.http.post("/v1/users/ana/sessions/s/messages", json=LARGE).status_code == 201
    assert probes == [200]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_are_counted_before_a_body_is_parsed_but_not_within_its_text(server, encoding):
    def post(path, body):
        content = json.dumps(body, ensure_ascii=False).encode(encoding)
        return server.http.post(f"/v1/users/ana/{path}", content=iter([content]))

    refusal = post("recall", {"query": "\u2222", "roles": [0] * limits.VALUES})
    assert (refusal.status_code, refusal.json()["detail"][:27]) == (
        422,
        "The body holds over 500,000",
    )
    table = said("Prices", table='"é",[{\\' * limits.VALUES)
    assert post("sessions/s/messages", {"messages": [table]}).status_code == 201
    [stored] = server.http.get("/v1/users/ana/sessions/s/messages").json()["messages"]
    assert stored["table"] == table["table"]


def test_a_quota_keeps_each_users_order_and_forgets_those_who_left():
    async def play():
        quota, granted = Quota(total=5, share=3), []

        async def take(user, amount):
            await quota.take(user, amount)
            granted.append((user, amount))

        async def settled():
            for _ in range(5):
                await asyncio.sleep(0)
            return granted

        wishes = [("ana", 2), ("ana", 3), ("ana", 1), ("ben", 3), ("cy", 1)]
        tasks = [asyncio.create_task(take(*wish)) for wish in wishes]
        assert await settled() == [("ana", 2), ("ben", 3)]
        tasks[1].cancel()
        quota.give("ben", 3)
        assert (await settled())[2:] == [("ana", 1), ("cy", 1)]

    asyncio.run(play())
