import asyncio
import os
from contextlib import asynccontextmanager

import mcp

from longrecall import Client
from longrecall.folder import DataFolder
from longrecall.mcp.tools import Tools, create_server
from longrecall.text.tokens import count_tokens
from tests.made_up import ids, said
from tests.serving import COMMAND, eventually

ALLERGY = "I'm allergic to peanuts."


@asynccontextmanager
async def host(data):
    arguments = [*COMMAND[1:], "mcp", "--user", "ana", "--data", str(data)]
    launch = mcp.StdioServerParameters(command=COMMAND[0], args=arguments, env=dict(os.environ))
    async with mcp.Client(launch) as client:
        yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def recalled(client, query, **more):
    return [m["text"] for m in (await call(client, "recall", query=query, **more))["messages"]]


def test_a_model_remembers_recalls_and_forgets_for_one_user_only(server, memory):
    memory.add("ben", "s", [said("My locker code is QX-1111.", "bens")])

    async def converse(tools):
        async with mcp.Client(tools) as client:
            listed = (await client.list_tools()).tools
            assert [tool.name for tool in listed][:3] == ["remember", "recall", "forget"]
            assert not any("user" in tool.input_schema["properties"] for tool in listed)
            stored = await call(client, "remember", text="My locker code is QX-7731.")
            question = "What is my locker code?"
            assert await recalled(client, question, user="ben") == ["My locker code is QX-7731."]
            assert await call(client, "forget", id="bens") == {"deleted": 0}
            assert await call(client, "forget", id=stored["id"]) == {"deleted": 1}
            assert await recalled(client, question) == []
            refused = await client.call_tool("forget", {"id": "a/b"})
            assert refused.is_error
            assert "'/'" in refused.content[0].text

    with Client(server.url, server.key) as client:
        tools = create_server(Tools(client, "ana", "Europe/Berlin", lambda: None))
        assert not any("otel" in type(each).__module__ for each in tools.middleware)
        asyncio.run(converse(tools))
    assert ids(memory.export("ben")) == ["bens"]


def talk(server, converse, key=None):
    async def connect(tools):
        async with mcp.Client(create_server(tools)) as client:
            await converse(client)

    with Client(server.url, key or server.key) as client:
        asyncio.run(connect(Tools(client, "ana", "UTC", lambda: None)))


async def facts(client, tool="list_facts", **arguments):
    return {fact["text"]: fact for fact in (await call(client, tool, **arguments))["facts"]}


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


def test_a_request_brings_a_remembered_fact_whose_message_can_be_erased(server):
    async def converse(client):
        stored = await call(client, "remember", text=f"{ALLERGY} Which snacks are safe?")
        fact = (await facts(client, "recall", query="Give me a recipe for dinner."))[ALLERGY]
        assert (fact["kind"], fact["origin"], fact["sources"]) == ("fact", "said", [stored["id"]])
        assert await facts(client) == {ALLERGY: fact}
        await call(client, "forget", id=fact["sources"][0])
        assert await facts(client) == {}

    talk(server, converse)


def test_a_model_adds_pins_changes_and_dismisses_the_facts_of_its_user_only(server, memory):
    bens = memory.facts.add("ben", "I keep bees.")

    async def converse(client):
        rule = await call(client, "add_fact", text="Answer in French.", kind="instruction")
        shoes = await call(client, "add_fact", text="My shoe size is 41.")
        await call(client, "change_fact", id=shoes["id"], pinned=True)
        changed = await call(client, "change_fact", id=shoes["id"], text="My shoe size is 42.")
        assert (changed["id"], changed["pinned"]) == (shoes["id"], True)
        joke = {"tool": "recall", "query": "Tell me a joke."}
        assert [*(await facts(client, **joke)).values()] == [rule, changed]
        await call(client, "change_fact", id=shoes["id"], pinned=False)
        assert await call(client, "dismiss_fact", id=rule["id"]) == {"deleted": 1}
        assert await facts(client, **joke) == {}
        assert await call(client, "dismiss_fact", id=bens.id) == {"deleted": 0}
        assert "no fact" in await refusal(client, "change_fact", id=bens.id, text="I keep ants.")
        assert "text" in await refusal(client, "add_fact", text=" ")

    talk(server, converse)
    assert memory.facts.list("ben").facts == [bens]


def test_a_model_corrects_a_message_and_forgets_a_subject(server, memory):
    memory.add("ana", "s", [said(f"Priya rang {n} times.") for n in range(30)])

    async def converse(client):
        stored = await call(client, "remember", text="I live in Leeds.")
        await call(client, "correct", id=stored["id"], text="I live in York.")
        assert "I live in York." in await facts(client)
        found = await call(client, "find_mentions", query="Priya")
        named = [each["id"] for each in found["messages"] + found["facts"]] + found["further_ids"]
        assert await call(client, "forget", ids=named) == {"deleted": len(named)}
        assert "id" in await refusal(client, "forget")

    talk(server, converse)
    assert [message.text for message in memory.export("ana")] == ["I live in York."]


def test_the_budget_covers_the_whole_answer_and_null_means_the_default(server, memory):
    memory.add("ana", "s", [said(f"I paddled my kayak to buoy {n}.") for n in range(80)], wait=True)

    async def converse(client):
        for tool in (await client.list_tools()).tools:
            assert "pattern" not in str(tool.input_schema)
        for budget in None, 100, 400:
            result = await client.call_tool("recall", {"query": "my kayak", "budget": budget})
            size, most = count_tokens(result.content[0].text), budget or 1500
            assert most - 100 < 2 * size <= 2 * most
        await call(client, "remember", text="Hello", speaker=None)
        await call(client, "add_fact", text="I row.", kind=None, pinned=None)
        assert "text" in await refusal(client, "remember", text=" ")

    talk(server, converse)


def test_facts_are_listed_in_pages(server, memory):
    texts = [memory.facts.add("ana", f"I own {number} hats.").text for number in range(51)]

    async def converse(client):
        first = await call(client, "list_facts")
        last = await call(client, "list_facts", after=first["next"])
        assert [fact["text"] for fact in first["facts"] + last["facts"]] == texts
        assert last["next"] is None

    talk(server, converse)


def test_a_read_only_key_can_call_exactly_the_tools_that_are_marked_read_only(server, memory):
    fact = memory.facts.add("ana", ALLERGY)
    values = {"id": fact.id, "text": "I love peanuts.", "query": "peanuts"}
    # The tool that corrects reads its message first, so one has that id too.
    memory.add("ana", "s", [{"id": fact.id, "role": "assistant", "content": "Noted."}])

    async def converse(client):
        listed = (await client.list_tools()).tools
        reading = [tool.name for tool in listed if tool.annotations.read_only_hint]
        destroying = [tool.name for tool in listed if tool.annotations.destructive_hint]
        assert reading == ["recall", "find_mentions", "list_facts"]
        assert destroying == ["forget", "correct", "change_fact", "dismiss_fact"]
        for tool in listed:
            given = {name: values[name] for name in values.keys() & tool.input_schema["properties"]}
            if tool.name in reading:
                assert ALLERGY in await facts(client, tool.name, **given)
            else:
                assert "read" in await refusal(client, tool.name, **given)

    talk(server, converse, memory.keys.create("ana", read_only=True).secret)
    assert memory.facts.list("ana").facts == [fact]


def test_hosts_that_start_at_once_share_a_server_that_stops_after_the_last(tmp_path):
    folder = DataFolder(tmp_path / "data")

    async def first(stored):
        async with host(folder.path) as client:
            await call(client, "remember", text="My kayak is red.")
            url = folder.server_url()
        stored.set_result(url)

    async def second(stored):
        async with host(folder.path) as client:
            await call(client, "remember", text="My bike is blue.")
            url = await stored
            assert "My kayak is red." in await recalled(client, "What colour is my kayak?")
            assert folder.server_url() == url

    async def both():
        stored = asyncio.Future()
        await asyncio.gather(first(stored), second(stored))

    asyncio.run(both())
    eventually(lambda: not folder.server_url())


def test_a_server_that_cannot_start_is_explained_to_the_model(tmp_path):
    DataFolder(tmp_path).create()
    (tmp_path / "log.sqlite").write_text("This is no database.")

    async def ask():
        async with host(tmp_path) as client:
            return await client.call_tool("recall", {"query": "kayak"})

    result = asyncio.run(ask())
    assert result.is_error
    assert "did not start" in result.content[0].text
    assert "database" in result.content[0].text
