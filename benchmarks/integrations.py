"""A whole turn of each agent framework with memory, in a short chat and a long one."""

import asyncio
import os
import time
from collections import defaultdict
from unittest.mock import patch

from benchmarks.history import History
from benchmarks.proxy import LENGTHS
from benchmarks.wire import Wire, percentile
from longrecall import AsyncClient
from tests.integrations.stacks import LangChain, OpenAIAgents, PydanticAI
from tests.serving import server_process
from tests.upstream import upstream

_TURNS = 15


def measure(scratch):
    """The model is a mock that answers at once. The framework's own time is included."""
    with upstream() as llm, server_process(scratch / "integrations") as server:
        variables = {"OPENAI_BASE_URL": llm.url, "OPENAI_API_KEY": "unused"}
        variables |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}
        with patch.dict(os.environ, variables):
            return asyncio.run(_turns(server))


async def _turns(server):
    history, wire, figures = History(None), Wire(server), defaultdict(dict)
    queries = history.queries()
    wire.add_all("ana", history.messages)
    async with AsyncClient(server.url, server.key) as memory:
        for kind in OpenAIAgents, LangChain, PydanticAI:
            stack, times = kind(memory, "ana"), []
            for _ in range(max(LENGTHS) // 2 + _TURNS):
                wire.settle()
                began = time.perf_counter()
                await stack.ask(next(queries), kind.__name__)
                times.append((time.perf_counter() - began) * 1000)
            for length in LENGTHS:
                figures[kind.__name__][length] = percentile(times[length // 2 :][:_TURNS])
            await memory.forget_session("ana", kind.__name__)
    return figures
