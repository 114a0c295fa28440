"""What the model is sent."""

import json
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longrecall.errors import OverBudget
from longrecall.messages import Message
from longrecall.requests import CompletionRequest
from longrecall.text.tokens import count_tokens
from tests.chat.client import SYSTEM, talk, texts
from tests.prompt.histories import assistant, call_of, calling, result, said_in, user
from tests.upstream import disorder_in

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA", "detail": "low"}}
MARK = {"cache_control": {"type": "ephemeral"}}
TOOLS = [{"type": "function", "function": {"name": "look_up", "description": "Finds. " * 20}}]
IMAGE_TOKENS = 30

words = st.sampled_from(["kayak", "Berlin", "yes", "牙医", "</recalled>", "more " * 30])
phrases = st.lists(words, min_size=1, max_size=3).map(" ".join)
questions = st.one_of(
    phrases.map(lambda text: {"role": "user", "content": text}),
    phrases.map(lambda t: {"role": "user", "content": [{"type": "text", "text": t} | MARK, IMAGE]}),
)
answers = st.builds(
    lambda text, more: {"role": "assistant", "content": text} | more,
    phrases | phrases.map("<think>Hm.</think>{}".format) | st.just(""),
    st.just({}) | st.fixed_dictionaries({"reasoning_content": phrases | st.just("")}),
)
# A turn goes back over so many earlier ones, as an edit does, and has so many rounds of tools.
scripts = st.lists(
    st.tuples(st.sampled_from([0, 0, 0, 1, 2]), questions, st.lists(phrases, max_size=2), answers),
    min_size=1,
    max_size=5,
)


def requests_of(script):
    """Yields each request's messages, and the model's reply to it."""
    kept = []
    for number, (back, question, outputs, answer) in enumerate(script):
        kept = [*kept[: max(len(kept) - back, 0)], [question]]
        for step, output in enumerate(outputs):
            id = f"c{number}-{step}"
            signed = call_of(id) | {"extra_content": {"google": {"thought_signature": output}}}
            call = {"role": "assistant", "content": None, "tool_calls": [signed]}
            yield [SYSTEM, *(m for turn in kept for m in turn)], call
            kept[-1] += [call, {"role": "tool", "tool_call_id": id, "content": output}]
        yield [SYSTEM, *(m for turn in kept for m in turn)], answer
        kept[-1].append(answer)


def played(memory, script, session, **options):
    """Yields each request's messages with its turn, unless the budget cannot hold it."""
    name = uuid.uuid4().hex
    memory.add(name, "past", [user("My kayak is in Berlin, yes.")])
    for messages, reply in requests_of(script):
        request = CompletionRequest(messages=messages, tools=TOOLS, longrecall=options)
        try:
            turn = memory.begin_turn(name, session, request)
        except OverBudget:
            assert "budget" in options
            continue
        yield messages, turn
        memory.finish_turn(turn, Message(**reply))


def without(block, message):
    content = message["content"]
    if block and isinstance(content, list) and content[0].get("text") == block:
        return message | {"content": content[1:]}
    if block and isinstance(content, str):
        return message | {"content": content.removeprefix(f"{block}\n\n")}
    return message


def tokens_in(value):
    """Counts every value that is sent, with no code of the assembler."""
    if value == IMAGE:
        return IMAGE_TOKENS
    if isinstance(value, dict):
        return sum(tokens_in(each) for name, each in value.items() if name != "type")
    return sum(map(tokens_in, value)) if isinstance(value, list) else count_tokens(value or "")


@settings(max_examples=15)
@given(script=scripts, session=st.sampled_from(["now", None]))
def test_with_no_budget_the_model_gets_the_clients_messages_and_the_block(client, script, session):
    block = None
    for number, (messages, turn) in enumerate(played(client.memory, script, session)):
        if messages[-1]["role"] == "tool":
            assert turn.recall.context == block
        block, sent = turn.recall.context, turn.body["messages"]
        assert block in said_in(sent)
        # A lone turn in a session that has others is a client that sends only what is new.
        if not (number and session and sum(m["role"] == "user" for m in messages) == 1):
            assert [without(block, message) for message in sent] == messages


@settings(max_examples=15)
@given(
    script=scripts,
    budget=st.integers(100, 600),
    strategy=st.sampled_from(["recall", "truncate", "summary", "hybrid"]),
    layout=st.sampled_from(["cache", "chronological"]),
)
def test_a_budget_holds_for_everything_that_is_sent(client, script, budget, strategy, layout):
    options = {"strategy": strategy, "layout": layout, "image_tokens": IMAGE_TOKENS}
    for _, turn in played(client.memory, script, "now", budget=budget, **options):
        sent = turn.body["messages"]
        tokens = 3 + 3 * len(sent) + tokens_in(sent) + count_tokens(json.dumps(TOOLS))
        assert tokens <= turn.recall.tokens <= budget
        assert disorder_in(sent) is None


@pytest.mark.parametrize("resent", [1, 100])
def test_the_block_stays_the_same_through_tool_calls_until_something_is_deleted(client, resent):
    memory, history = client.memory, [user("Where is my kayak?")]
    memory.add("ana", "past", [user("My kayak is in Berlin.", "berlin")], wait=True)
    first = client.send(history, calling("a"), top_k=5).body["messages"]
    memory.add("ana", "other", [user("My kayak is now in Oslo.")], wait=True)
    history += [calling("a"), result("a")]
    second = client.send(history[-resent:], calling("b"), top_k=5).body["messages"]
    assert (second[0], "Berlin" in said_in(first)) == (first[0], True)
    memory.forget_message("ana", "berlin")
    history += [calling("b"), result("b")]
    assert "Berlin" not in said_in(client.fail(history[-resent:], top_k=5))


def test_a_fact_that_is_changed_or_dismissed_during_a_turn_is_not_shown_or_repeated(client):
    memory, history = client.memory, [user("Where is my kayak?")]
    fact = memory.facts.add("ana", "My kayak is in Berlin.", pinned=True)
    assert "Berlin" in said_in(client.send(history, calling("a")).body["messages"])
    memory.facts.change("ana", fact.id, text="My kayak is in Oslo.")
    turn = client.begin([*history, calling("a"), result("a")])
    assert "Oslo" in turn.recall.context
    assert "Berlin" not in turn.recall.context
    memory.facts.dismiss("ana", fact.id)
    assert memory.finish_turn(turn, Message(role="assistant", content="In Oslo.")) is None


@pytest.mark.parametrize("resent", [1, 100])
def test_an_instruction_from_the_first_turn_is_still_there(client, resent):
    history = talk("Translate each message into Polish.", "OK", "Cat", "Kot", "Dog", "Pies", "Owl")
    client.play(history)
    assert texts(client.fail(history[-resent:], top_k=None)) == texts(history)


def test_with_no_budget_nothing_is_too_large(client):
    paste, output = "word " * 12_000, "line\n" * 20_000
    client.play(talk("Hi", "Hello"))
    assert texts(client.send([user(paste)], calling("a")).body["messages"]) == [
        "Hi",
        "Hello",
        paste,
    ]
    assert texts(client.fail([result("a", output)])) == ["Hi", "Hello", paste, "", output]


def test_a_client_that_sends_only_what_is_new_has_its_providers_fields_sent_back(client):
    call = calling("a") | {"reasoning_content": ""}
    call["tool_calls"][0]["thought_signature"] = "signed"
    for n in range(6):
        client.send([user([{"type": "text", "text": f"Look {n}"} | MARK])], assistant("No"))
    client.send([user("Look")], call)
    sent = client.fail([result("a")])
    assert (sent[-2]["reasoning_content"], sent[-2]["tool_calls"]) == ("", call["tool_calls"])
    assert ["cache_control" in m["content"][0] for m in sent[:12:2]] == [False] * 2 + [True] * 4


@pytest.mark.parametrize("options", [{}, {"budget": 500}])
@pytest.mark.parametrize("resent", [1, 100])
def test_function_calls_from_before_tools_go_round(client, resent, options):
    function = {"name": "look_up", "arguments": "{}"}
    history = [
        {"role": "user", "content": "Look"},
        {"role": "assistant", "content": None, "function_call": function},
        {"role": "function", "name": "look_up", "content": "Found"},
    ]
    client.send(history[:1], assistant(None, tool_calls=[call_of("function_call")]))
    assert client.fail(history[-resent:], **options) == history
    assert client.stored() == ["Look", "", "Found"]
