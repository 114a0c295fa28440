"""Writes in each format, and recalls for each."""

import json
import uuid

import pytest
from anthropic.types import Message as AnthropicMessage
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.responses import Response

from longrecall import Client
from longrecall.errors import OverBudget
from longrecall.formats.convert import read
from longrecall.memory import Memory
from longrecall.messages import Message
from longrecall.text.tokens import count_tokens
from tests.formats.conversations import (
    ANTHROPIC,
    BUILT_IN,
    RESPONSES,
    THINKING,
    text,
    tool_result,
    tool_use,
)
from tests.prompt.histories import user
from tests.prompt.test_any_history import runs
from tests.providers import fault_in_items, fault_in_messages
from tests.serving import serving
from tests.upstream import disorder_in, fault_in

FAULTS = {
    "openai": lambda recall: fault_in(recall.messages) or disorder_in(recall.messages),
    "anthropic": lambda recall: fault_in_messages(recall.messages, recall.system),
    "responses": lambda recall: fault_in_items(recall.messages),
}
each_format = pytest.mark.parametrize("format", FAULTS)
LEASE = "The lease of the boathouse ends in March. " * 300


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    with Memory.open(tmp_path_factory.mktemp("data")) as memory:
        yield memory


@pytest.fixture
def ana():
    return uuid.uuid4().hex


def at_least(value):
    """Counts the texts in a prompt, and 4 for each message, call and result."""
    if isinstance(value, list):
        return sum(map(at_least, value))
    if not isinstance(value, dict):
        return count_tokens(value) if isinstance(value, str) else 0
    if "input" in value:
        value = value | {"input": json.dumps(value["input"], ensure_ascii=False)}
    framed = "role" in value or "call_id" in value or "input" in value
    unread = "type", "role", "source", "image_url"
    return 4 * framed + at_least([held for name, held in value.items() if name not in unread])


@pytest.mark.parametrize(("format", "sent"), [("anthropic", ANTHROPIC), ("responses", RESPONSES)])
def test_a_conversation_is_found_by_its_words_and_recalled_as_it_came(memory, ana, format, sent):
    for message in sent:
        memory.add(ana, "now", [message])
    assert memory.recall(ana, session="now", format=format).messages == sent
    assert memory.search(ana, "kayak")[0].text == "When can my kayak leave?"
    assert {hit.text for hit in memory.search(ana, "Closed", roles=["tool"])} == {"Noon", "Closed"}
    assert "Closed" not in {hit.text for hit in memory.search(ana, "Closed")}
    (calling,) = [m for m in memory.recall(ana, session="now").messages if "tool_calls" in m]
    assert [call["id"] for call in calling["tool_calls"]] == ["a", "b"]


def test_an_item_with_no_text_keeps_its_place_in_a_prompt(memory, ana):
    sent = [RESPONSES[0], *BUILT_IN]
    memory.add(ana, "now", sent)
    assert memory.recall(ana, session="now", format="responses").messages == sent


def test_a_message_with_results_gives_an_id_for_each_and_a_retry_stores_nothing(memory, ana):
    content = [tool_result("a", "Noon"), tool_result("b", "Closed"), text("Thanks")]
    for duplicates in 0, 3:
        added = memory.add(ana, "now", [user(content, "m", metadata={"app": "sea"})])
        assert (added.ids, added.duplicates) == (["m~1", "m~2", "m"], duplicates)
    assert [m.metadata for m in memory.export(ana)] == [{"app": "sea"}] * 3


def test_the_clients_take_the_sdks_own_objects(memory, ana):
    usage = {"input_tokens": 1, "output_tokens": 1}
    fields = {"id": "msg_a", "type": "message", "model": "m", "usage": usage}
    reply = AnthropicMessage(**ANTHROPIC[1], **fields)
    response = Response.construct(object="response", output=RESPONSES[1:6])
    with serving(memory) as server, Client(server.url, server.key) as client:
        for name, writer in ("client", client), ("memory", memory):
            inner = {"role": "assistant", "content": reply.content}
            writer.add(ana + name, "a", [ANTHROPIC[0], reply, ANTHROPIC[2], inner, ANTHROPIC[2]])
            writer.add(ana + name, "b", [RESPONSES[0], response, *RESPONSES[6:]])
            recall = writer.recall(
                ana + name, session="a", format="anthropic", top_k=0, system="Hi"
            )
            assert (recall.system, recall.messages[:3]) == ("Hi", ANTHROPIC[:3])
            assert recall.messages[3]["content"][0] == THINKING
            recall = writer.recall(ana + name, session="b", format="responses", top_k=0)
            assert recall.messages == RESPONSES


@each_format
@pytest.mark.parametrize(
    "part",
    [
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": LEASE}},
        {"type": "document", "source": {"type": "content", "content": [text(LEASE)]}},
        {"type": "input_text", "text": LEASE},
    ],
)
def test_a_long_text_in_any_part_is_shown_and_counted(memory, ana, part, format):
    memory.add(ana, "now", [user([part, text("Sum it up.")])])
    recall = memory.recall(ana, session="now", format=format, top_k=0, fact_budget=0)
    assert LEASE in json.dumps(recall.messages)
    assert 0 < recall.tokens - count_tokens(LEASE) < 20
    assert "boathouse" in memory.search(ana, "boathouse")[0].text


def test_an_unknown_part_is_counted_in_full_or_else_named_by_its_type(memory, ana):
    memory.add(ana, "now", [user([{"type": "sheet", "cells": LEASE}]), user("Well?")])
    assert memory.recall(ana, session="now").tokens > count_tokens(LEASE)
    for options in {"budget": 100}, {"format": "anthropic"}:
        assert "[sheet]" in json.dumps(memory.recall(ana, session="now", **options).messages)


@each_format
def test_tool_blocks_that_an_earlier_release_stored_unread_are_shown_as_calls(memory, ana, format):
    memory._writer.add(memory.user_row(ana), "now", [Message(**each) for each in ANTHROPIC])
    recall = memory.recall(ana, session="now", format=format)
    assert (FAULTS[format](recall), len(recall.recent), recall.omitted) == (None, 4, 0)
    assert all(said in json.dumps(recall.messages) for said in ("Ayr", "Noon", "Closed"))


EARLY = [{"role": "assistant", "content": [THINKING, tool_use("a")]}]
pieces = runs | st.sampled_from([ANTHROPIC, ANTHROPIC[1:3], RESPONSES, RESPONSES[1:3], EARLY])


@settings(max_examples=40)
@given(st.lists(pieces, min_size=1, max_size=6), st.integers(20, 1500), st.booleans())
def test_any_mix_of_formats_gives_a_valid_prompt_within_the_budget_in_each(
    memory, history, budget, late
):
    name, layout = uuid.uuid4().hex, "cache" if late else "chronological"
    memory.add(name, "past", [user("My kayak is in Berlin.")])
    for run in history:
        memory.add(name, "now", [m.model_copy(update={"id": None}) for m in read(run)])
    for format, fault in FAULTS.items():
        asked = {"session": "now", "format": format, "image_tokens": 30, "layout": layout}
        try:
            recall = memory.recall(name, "kayak", budget=budget, **asked)
        except OverBudget as error:
            recall = memory.recall(name, "kayak", budget=error.facts["tokens_needed"], **asked)
        assert fault(recall) is None
        assert at_least([recall.system, recall.messages]) <= recall.tokens <= recall.budget
