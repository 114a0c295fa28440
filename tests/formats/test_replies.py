import json

import pytest

from longrecall.errors import UpstreamError
from longrecall.llm.protocols import PROTOCOLS
from longrecall.llm.responses import ResponsesRequest, reply_in
from tests.formats.conversations import BUILT_IN, output_message
from tests.prompt.histories import call_of
from tests.providers import message_events, response_events

FIELDS = {
    "content": "Noon 🙂",
    "reasoning_content": "Hm.",
    "tool_calls": [call_of("a", '{"x": 1}')],
}


@pytest.mark.parametrize(
    ("format", "write"), [("anthropic", message_events), ("responses", response_events)]
)
def test_a_whole_reply_is_the_same_as_its_stream(format, write):
    def lines():
        whole.append((yield from write(FIELDS, 1)))

    whole, streamed = [], PROTOCOLS[format].streamed()
    for event in lines():
        assert not streamed.finished
        streamed.read(b"data: " + json.dumps(event).encode())
    assert streamed.message() == PROTOCOLS[format].reply_in(json.dumps(whole[0]).encode())
    assert (streamed.message().text, "SEALED" in repr(streamed.message())) == ("Noon 🙂", True)


@pytest.mark.parametrize("format", PROTOCOLS)
@pytest.mark.parametrize("answer", [b"<html>", b"[]", b'{"content": [1], "output": [1]}'])
def test_an_answer_of_another_kind_names_the_flag_to_check(format, answer):
    with pytest.raises(UpstreamError, match="-url"):
        PROTOCOLS[format].reply_in(answer)


def test_a_gateways_long_response_id_can_be_followed():
    id = "resp_" + "ab/+" * 100
    reply = reply_in(json.dumps({"id": id, "output": []}).encode())
    assert reply.id == ResponsesRequest(previous_response_id=id).follows is not None


def test_a_tool_that_the_provider_ran_itself_is_part_of_the_reply():
    output = [BUILT_IN[0], BUILT_IN[3], output_message("m", "One file.")]
    reply = reply_in(json.dumps({"output": output}).encode())
    assert (reply.text, reply.tool_calls, len(reply.parts)) == ("One file.", None, 3)
