import asyncio
import os
from contextlib import asynccontextmanager

import mcp

from longrecall import Client
from longrecall.folder import DataFolder
from longrecall.mcp.tools import Tools, create_server
from tests.made_up import ids, said
from tests.serving import COMMAND, eventually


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
            assert [tool.name for tool in listed] == ["remember", "recall", "forget"]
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
