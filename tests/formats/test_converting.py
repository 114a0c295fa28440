import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longrecall.errors import InvalidInput
from longrecall.formats.convert import read, write
from tests.formats.conversations import (
    ANTHROPIC,
    BUILT_IN,
    PICTURE,
    RESPONSES,
    function_call,
    text,
    tool_use,
)
from tests.prompt.histories import call_of

words = st.text(st.characters(codec="utf-8"), max_size=8).map(lambda each: f"a{each}z")
picture = st.sampled_from([PICTURE, "https://example.com/a.png"]).map(
    lambda url: {"type": "image_url", "image_url": {"url": url}}
)
pdf = {"filename": "document.pdf", "file_data": "data:application/pdf;base64,AAAA"}
attached = picture | st.just({"type": "file", "file": pdf})
questions = words | st.tuples(words.map(text), attached).map(list)
arguments = st.dictionaries(words, st.integers() | words | st.none(), max_size=2)
steps = st.tuples(st.none() | words, st.lists(st.tuples(arguments, words), min_size=1, max_size=3))


@st.composite
def conversations(draw):
    messages = [{"role": "system", "content": draw(words)}] * draw(st.booleans())
    for _ in range(draw(st.integers(1, 3))):
        messages.append({"role": "user", "content": draw(questions)})
        for said, uses in draw(st.lists(steps, max_size=2)):
            ids = [f"c{len(messages)}-{n}" for n in range(len(uses))]
            given = [json.dumps(input, ensure_ascii=False) for input, _ in uses]
            calls = list(map(call_of, ids, given))
            messages.append({"role": "assistant", "content": said or "", "tool_calls": calls})
            for id, (_, result) in zip(ids, uses, strict=True):
                messages.append({"role": "tool", "content": result, "tool_call_id": id})
        messages.append({"role": "assistant", "content": draw(words)})
    return messages


def through(messages, format):
    written = write(read(messages), format)
    system = [{"role": "system", "content": written.system}] if written.system else []
    return json.loads(json.dumps(system + written.messages))


def meaning(messages):
    return [(m.role, m.text, m.media, m.tool_calls, m.tool_call_id) for m in read(messages)]


@settings(max_examples=60)
@given(conversations(), st.permutations(["openai", "anthropic", "responses"]))
def test_any_conversation_goes_through_each_format_and_comes_back(conversation, formats):
    passed = conversation
    for format in formats:
        passed = through(passed, format)
        assert through(passed, format) == passed
        assert meaning(through(passed, "openai")) == meaning(conversation)


@pytest.mark.parametrize(
    ("format", "sent"),
    [("anthropic", ANTHROPIC), ("responses", RESPONSES), ("responses", BUILT_IN)],
)
def test_a_conversation_comes_back_whole_in_its_own_format(format, sent):
    assert through(sent, format) == sent
    # A client reads it before it sends it, and the server reads it again.
    once = [message.model_dump(exclude_unset=True) for message in read(sent)]
    assert [message.model_dump(exclude_unset=True) for message in read(once)] == once


@pytest.mark.parametrize(
    ("sent", "format"),
    [
        *((ANTHROPIC, format) for format in ("openai", "responses")),
        *((RESPONSES, format) for format in ("openai", "anthropic")),
    ],
)
def test_one_providers_reasoning_and_fields_never_go_to_another(sent, format):
    written = json.dumps(through(sent, format))
    assert not [own for own in ("SEALED", "harbours", "is_error", "ws_1", "fc_1") if own in written]
    assert all(said in written for said in ("kayak", "AAAA", "Ayr", "the other", "Closed", "noon"))


def test_anthropic_gets_call_ids_that_are_plain_and_distinct_and_inputs_that_are_objects():
    turn = [function_call("call_n:0", "[1]"), {"role": "tool", "tool_call_id": "call_n:0"}]
    blocks = [message["content"][0] for message in through(turn * 2, "anthropic")]
    first, second = (block["id"] for block in blocks[::2])
    assert [block["tool_use_id"] for block in blocks[1::2]] == [first, second]
    assert (first != second, ":" in first + second) == (True, False)
    assert blocks[0]["input"] == {"input": "[1]"}


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        ({"type": "text", "text": "Hello"}, "role"),
        ({"type": "message", "content": "Hello"}, "role"),
        ({"type": "function_call", "name": "tides"}, "id"),
        ({"type": "function_call_output", "output": "Noon"}, "tool_call_id"),
        ({"role": "user", "content": [{"type": "tool_result"}]}, "tool_call_id"),
        ({"role": "user", "content": [tool_use("a")]}, "only an assistant"),
    ],
)
def test_a_malformed_message_is_refused_with_its_cause(sent, cause):
    with pytest.raises(InvalidInput, match=cause):
        read([sent])
