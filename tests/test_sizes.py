import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longrecall import limits
from longrecall.errors import InvalidInput
from longrecall.fields import checked
from longrecall.messages import Message
from longrecall.requests import AddRequest, CompletionRequest, RecallRequest
from longrecall.sizes import JsonScanner
from tests.made_up import said

TEXT = st.text('"\\,[]{}aé', max_size=6)
VALUES = st.recursive(
    st.integers() | TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner)
)
MANY = [0] * limits.VALUES
KEYS = {f"k{number}": 0 for number in range(limits.FIELDS)}
CALLS = said(None, role="assistant", tool_calls=[{"id": "c"}] * (limits.TOOL_CALLS // 2 + 1))


def values_in(value):
    if not isinstance(value, list | dict):
        return 0
    inner = value.values() if isinstance(value, dict) else value
    return max(len(inner), 1) + sum(map(values_in, inner))


@given(VALUES, st.integers(1, 9))
def test_values_are_counted_wherever_the_text_is_cut(value, step):
    text, scanner = json.dumps(value).encode(), JsonScanner()
    for at in range(0, len(text), step):
        scanner.feed(text[at : at + step])
    assert scanner.values == values_in(value)


@pytest.mark.parametrize(
    ("kind", "fields", "cause"),
    [
        (RecallRequest, {"roles": MANY}, "500,000 JSON values"),
        (RecallRequest, {"roles": MANY[:101]}, "at most 100"),
        (RecallRequest, {"query": "", **KEYS}, "1,000 fields"),
        (RecallRequest, {"metadata": {"a": MANY}}, "500,000 JSON values"),
        (RecallRequest, {"timezone": "a/" * 200}, "at most 256"),
        (AddRequest, {"messages": [said(MANY)]}, "500,000 JSON values"),
        (AddRequest, {"messages": [Message(role="user", extra=MANY)]}, "500,000 JSON values"),
        (AddRequest, {"messages": [said("", **KEYS)]}, "1,000 fields"),
        (AddRequest, {"messages": [CALLS, CALLS]}, "50,000 tool calls"),
        (CompletionRequest, {"messages": [said("")], "tools": MANY}, "500,000 JSON values"),
    ],
    ids=range(10),
)
def test_an_oversized_request_is_refused_in_process(kind, fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        checked(kind, fields)


def test_a_list_is_checked_only_as_far_as_its_first_fault():
    with pytest.raises(InvalidInput) as refusal:
        checked(AddRequest, {"messages": [said("", tool_calls=[0, 0])] * 2})
    assert str(refusal.value).count("messages.") == 1


def test_the_largest_real_requests_are_within_the_limits():
    call = {"id": "c", "type": "function", "function": {"name": "tide", "arguments": "{}"}}
    metadata = {f"key{number}": number for number in range(10)}
    message = said("Hm", "m", "assistant", tool_calls=[call] * 3, metadata=metadata)
    properties = {f"p{n}": {"type": "string", "enum": list("abcdefghij")} for n in range(50)}
    tools = [{"type": "function", "function": {"parameters": {"properties": properties}}}] * 128
    request = checked(CompletionRequest, {"messages": [message] * 10_000, "tools": tools})
    assert (len(request.messages), request.model_extra) == (10_000, {"tools": tools})
