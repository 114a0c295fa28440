import asyncio
import logging
from contextlib import asynccontextmanager

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from tests.made_up import ids, said
from tests.test_mcp import ALLERGY, call, recalled

MODES = ["auto", "legacy"]
ACCEPT = {"Accept": "application/json, text/event-stream"}


@asynccontextmanager
async def host(server, key, path="ana/mcp", mode="auto"):
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}) as http:
        transport = streamable_http_client(f"{server.url}/v1/users/{path}", http_client=http)
        async with mcp.Client(transport, mode=mode) as client:
            yield client


def post(server, tool, key=None, **arguments):
    """Calls a tool with no handshake, as a replica that has never seen the host is called."""
    params = {"name": tool, "arguments": arguments}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = ACCEPT | {"Authorization": f"Bearer {key or server.key}"}
    return server.http.post("/v1/users/ana/mcp", json=body, headers=headers)


@pytest.mark.parametrize("mode", MODES)
def test_hosts_at_once_each_reach_their_own_user_only(server, memory, mode):
    async def converse(user, code):
        async with host(server, memory.keys.create(user).secret, f"{user}/mcp", mode) as client:
            await call(client, "remember", text="I keep bees.")
            stored = await call(client, "remember", text=(text := f"My locker code is {code}."))
            assert text in await recalled(client, "What is my locker code?", user="cy")
            assert await call(client, "forget", id=stored["id"]) == {"deleted": 1}

    async def together():
        await asyncio.gather(converse("ana", "QX-7731"), converse("ben", "QX-1111"))

    asyncio.run(together())
    for user in "ana", "ben":
        assert [message.text for message in memory.export(user)] == ["I keep bees."]
    assert memory.status().users == 2


def test_a_read_only_key_recalls_by_the_users_clock_and_changes_nothing(server, memory):
    memory.add("ana", "s", [said(ALLERGY, "m") | {"timestamp": "2026-03-01T23:30:00Z"}], wait=True)
    facts = memory.facts.list("ana").facts

    async def converse(key):
        async with host(server, key, "ana/mcp?timezone=Asia/Tokyo") as client:
            assert "2026-03-02 08:30" in str(await call(client, "recall", query="peanuts"))
            tools = (await client.list_tools()).tools
            writing = [tool for tool in tools if not tool.annotations.read_only_hint]
            assert {"remember", "forget", "dismiss_fact"} < {tool.name for tool in writing}
            for tool in writing:
                id = facts[0].id if "fact" in tool.name else "m"
                arguments = {"id": id, "ids": [id], "text": "Changed."}
                refusal = await client.call_tool(tool.name, arguments)
                assert "read-only" in refusal.content[0].text, tool.name

    asyncio.run(converse(memory.keys.create("ana", read_only=True).secret))
    assert (ids(memory.export("ana")), memory.facts.list("ana").facts) == (["m"], facts)


@pytest.mark.parametrize("role", ["system", "developer"])
def test_no_tool_rewrites_a_system_prompt(server, memory, role):
    memory.add("ana", "s", [{"id": "m", "role": role, "content": "Be brief."}])
    answer = post(server, "correct", memory.keys.create("ana").secret, id="m", text="Ramble.")
    assert "system prompt" in answer.text
    assert memory.message("ana", "m").text == "Be brief."


def test_every_request_stands_alone_and_needs_a_key_that_is_still_good(server, memory):
    key = memory.keys.create("ana")
    for text in "One.", "Two.":
        answer = post(server, "remember", key.secret, text=text)
        assert "mcp-session-id" not in answer.headers
    assert [session.messages for session in memory.sessions("ana").sessions] == [2]
    memory.keys.revoke(key.id)
    assert post(server, "recall", key.secret, query="One").status_code == 401


def test_a_tool_that_waits_holds_up_no_other_call(server, stalled_model):
    async def converse():
        async with host(server, server.key) as ana, host(server, server.key, "ben/mcp") as ben:
            with stalled_model() as reached:
                waiting = asyncio.gather(*(call(ana, "remember", text=ALLERGY) for _ in range(50)))
                await asyncio.to_thread(reached.wait)
                assert await recalled(ben, "peanuts") == []
                assert not waiting.done()
            await waiting

    asyncio.run(converse())


def test_a_bad_request_is_refused_and_no_text_reaches_the_log(server, memory, monkeypatch, caplog):
    url = "/v1/users/ana/mcp"
    assert server.http.get(url).status_code == 405
    assert server.http.post(url, content="{", headers=ACCEPT).json()["error"]["code"] == -32700
    assert "IANA" in server.http.post(f"{url}?timezone=Mars").json()["detail"]
    assert "256 KiB" in post(server, "remember", text="a" * 300_000).json()["detail"]
    assert "5,000 JSON values" in post(server, "recall", query=[0] * 6000).json()["detail"]

    def fail(user, query, **options):
        raise RuntimeError(query)

    monkeypatch.setattr(memory, "recall", fail)
    with caplog.at_level(logging.INFO):
        assert post(server, "recall", query=ALLERGY).json()["result"]["isError"]
    assert "RuntimeError" in caplog.text
    assert ALLERGY not in caplog.text
