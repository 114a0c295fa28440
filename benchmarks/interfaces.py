"""Each thing that users do, through each way in, for a small history and a large one."""

import asyncio
import itertools
import os
import shutil
import subprocess
import time

import mcp
from playwright.sync_api import sync_playwright

from benchmarks.sizes import HISTORIES, copy_of_histories
from benchmarks.wire import Wire, percentile, timed
from longrecall import AsyncClient, Client, Memory
from tests.serving import COMMAND, server_process

_USERS = "x1", "x100"


def measure(history, scratch):
    data, queries = copy_of_histories(history, scratch), history.queries()
    with Memory.open(data) as memory:
        figures = {
            "Memory.recall": _each(lambda user: memory.recall(user, next(queries)), 60),
        }
    with server_process(data) as server, Client(data=data) as client:
        wire, numbers = Wire(server), itertools.count(2)

        def command(*arguments):
            subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)

        def get(path):
            return lambda user: wire.call("GET", f"/users/{user}/{path}")

        def search(user):
            wire.call("POST", f"/users/{user}/search", {"query": next(queries)})

        def mcp_over_http(user):
            call = {"name": "recall", "arguments": {"query": next(queries)}}
            body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
            answer = server.http.post(f"/v1/users/{user}/mcp", json=body).json()
            assert not answer["result"].get("isError"), answer

        def correct(user):
            message = client.messages(user, "s1", limit=1).messages[0]
            client.correct(user, message.id, next(queries))

        def add_fact(user):
            client.facts.add(user, f"I keep asking: {next(queries)}")
            wire.recall(user, next(queries))

        def say_fact(user):
            said = {"role": "user", "content": f"I have {next(numbers)} cats."}
            client.add(user, "cats", [said], wait=True)
            wire.recall(user, next(queries))

        def ask(user):
            command("recall", next(queries), "--user", user, "--data", data)

        def import_again(user):
            command("import", scratch / f"{user}.jsonl", "--user", f"{user}-again", "--data", data)

        for user in _USERS:
            client.recall(user, next(queries))
            (scratch / f"{user}.jsonl").write_bytes(get("export")(user))
        figures |= {
            "recall": _each(lambda user: wire.recall(user, next(queries)), 60),
            "search": _each(search, 60),
            "Client.recall": _each(lambda user: client.recall(user, next(queries)), 60),
            **asyncio.run(_asynchronous(data, queries)),
            "MCP recall over HTTP": _each(mcp_over_http, 30),
            "longrecall --help": _each(lambda user: command("--help"), 5),
            "longrecall recall": _each(ask, 5),
            **_page(server, queries),
            "list 100 sessions": _each(get("sessions"), 20),
            "list 100 messages": _each(get("sessions/s1/messages"), 20),
            "list 100 facts": _each(get("facts"), 20),
            "add a fact, then recall": _each(add_fact, 5),
            "say a fact, then recall": _each(say_fact, 5),
            "find a subject to forget": _each(lambda user: client.mentions(user, "painting"), 2),
            "export": _each(get("export"), 1),
            "correct a message": _each(correct, 5),
            "delete 100 messages": _each(
                lambda user: wire.call("DELETE", f"/users/{user}/sessions/s2"), 1
            ),
            "delete the user": _each(lambda user: wire.call("DELETE", f"/users/{user}"), 1),
            "longrecall import": _each(import_again, 1),
        }
    return figures


def _each(call, repeats):
    """The median milliseconds for each size of history."""
    return {
        HISTORIES[user]: percentile([timed(call, user) for _ in range(repeats)]) for user in _USERS
    }


async def _asynchronous(data, queries):
    async def median(call):
        times = []
        for _ in range(60):
            began = time.perf_counter()
            await call(next(queries))
            times.append((time.perf_counter() - began) * 1000)
        return percentile(times)

    figures = {"AsyncClient.recall": {}, "MCP recall": {}}
    for user in _USERS:
        arguments = [*COMMAND[1:], "mcp", "--user", user, "--data", str(data)]
        host = mcp.StdioServerParameters(command=COMMAND[0], args=arguments, env=dict(os.environ))
        async with AsyncClient(data=data) as client, mcp.Client(host) as tools:
            calls = {
                "AsyncClient.recall": lambda query, user=user: client.recall(user, query),
                "MCP recall": lambda query: tools.call_tool("recall", {"query": query}),
            }
            for name, call in calls.items():
                figures[name][HISTORIES[user]] = await median(call)
    return figures


def _page(server, queries):
    """From Enter to the prompt on the screen, as a driven browser sees it."""
    if not (chromium := shutil.which("chromium")):
        return {}
    figures = {}
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        for user in _USERS:
            page, times = browser.new_page(), []
            page.goto(server.url)
            page.fill("[name=key]", Wire(server).call("POST", "/keys", {"user": user})["secret"])
            page.keyboard.press("Enter")
            for _ in range(10):
                page.fill("[name=q]", next(queries))
                times.append(page.evaluate(_ASK))
            figures[HISTORIES[user]] = percentile(times)
    return {"page: ask": figures}


_ASK = """() => new Promise(done => {
    const began = performance.now();
    const painted = () => requestAnimationFrame(() => done(performance.now() - began));
    document.querySelector("main").addEventListener("loaded", painted, {once: true});
    document.querySelector("[name=q]").form.requestSubmit();
})"""
