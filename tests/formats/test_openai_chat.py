import json

import pytest

from longrecall.formats.openai_chat import StreamedCompletion, reply_in


def streamed(*deltas, done=True):
    reply = StreamedCompletion()
    for delta in deltas:
        reply.read(b"data: " + json.dumps({"choices": [{"delta": delta}]}).encode())
    if done:
        reply.read(b"data: [DONE]")
    return reply.message()


def fields_of(message):
    return message.model_dump(exclude_unset=True)


def test_a_character_split_between_two_events_is_stored_whole():
    reply = streamed({"content": "Hi \ud83d"}, {"content": "\ude42 \ud83d"}, done=False)
    assert (reply.text, reply.interrupted) == ("Hi 🙂 \ufffd", True)


@pytest.mark.parametrize("names", [("tide", "tide"), ("ti", "de"), ("tide", ""), ("tide", None)])
def test_a_tools_name_may_be_repeated_or_come_in_pieces(names):
    calls = [{"index": 0, "id": "a", "function": {"name": n, "arguments": "1"}} for n in names]
    reply = streamed(*({"tool_calls": [call]} for call in calls))
    assert fields_of(reply)["tool_calls"] == [
        {"id": "a", "type": "function", "function": {"name": "tide", "arguments": "11"}}
    ]


def test_calls_are_told_apart_by_index_or_else_by_id():
    pieces = [(0, "a", "1"), (1, "b", "2"), (0, None, "3"), (1, "c", "4"), (1, "", "5")]
    calls = [{"index": n, "id": id, "function": {"arguments": text}} for n, id, text in pieces]
    reply = streamed(*({"tool_calls": [call]} for call in calls))
    found = {call.id: call.function.arguments for call in reply.tool_calls}
    assert found == {"a": "13", "b": "2", "c": "45"}


def test_a_custom_call_keeps_its_name_input_and_signature():
    signed = {"extra_content": {"google": {"thought_signature": "s"}}}
    first = {"index": 0, "id": "a", "type": "custom", "custom": {"name": "sql", "input": "SEL"}}
    rest = {"index": 0, "custom": {"input": "ECT"}} | signed
    assert fields_of(streamed({"tool_calls": [first]}, {"tool_calls": [rest]}))["tool_calls"] == [
        {"id": "a", "type": "custom", "custom": {"name": "sql", "input": "SELECT"}} | signed
    ]


def test_content_may_be_a_list_of_thinking_and_text():
    def thinking(text):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}

    contents = [thinking("H")], [thinking("m"), {"type": "text", "text": "Hi"}], " there"
    reply = streamed(*({"content": content} for content in contents))
    assert reply.content == [thinking("Hm"), {"type": "text", "text": "Hi there"}]


def test_a_whole_reply_is_the_same_as_its_stream():
    call = {"name": "tide", "arguments": "{}"}
    fields = {"role": "assistant", "content": None, "reasoning_content": "", "function_call": call}
    whole = reply_in(json.dumps({"choices": [{"message": fields | {"refusal": None}}]}).encode())
    assert fields_of(whole) == fields_of(streamed(fields))
    assert (whole.reasoning_content, whole.tool_calls[0].function.name) == ("", "tide")
