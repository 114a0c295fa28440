"""What every integration promises."""

import pytest

from longrecall import AsyncClient, Client
from tests.integrations.model import answer, messages_of, text_of
from tests.integrations.stacks import LangChain, OpenAIAgents, PydanticAI
from tests.made_up import said
from tests.upstream import Failure

ALLERGY = "I'm allergic to peanuts."
LOCKER = "My locker code is QX-7731."
ASKING = "What is my locker code, and when is the tide?"


@pytest.fixture(params=[OpenAIAgents, LangChain, PydanticAI])
def kind(request):
    return request.param


@pytest.fixture
def stack(kind, memory, user, llm):
    return kind(memory, user)


def texts(memory, user):
    return [message.text for message in memory.export(user) if message.text]


def sent(llm, at=-1):
    return "\n".join(filter(None, map(text_of, messages_of(llm.requests[at]))))


def forget(memory, user, text):
    for message in list(memory.export(user)):
        if text in message.model_dump_json():
            return memory.forget_message(user, message.id)
    pytest.fail(f"{text} was not stored")


@pytest.mark.parametrize(("client", "stream"), [(Client, False), (AsyncClient, True)])
def test_what_is_said_in_one_session_reaches_the_model_in_another(
    kind, client, stream, server, memory, user, llm, run
):
    stack = kind(client(server.url, server.key), user)
    run(stack.ask(f"{ALLERGY} When is the tide?", "monday", stream))
    run(stack.ask("Give me a recipe for dinner.", "tuesday", stream))
    assert ALLERGY in sent(llm)
    assert ALLERGY not in stack.held

    run(stack.ask("Thank you.", "monday", stream))
    assert sent(llm).count(ALLERGY) == sent(llm).count("High water at Leith") == 1
    stored = texts(memory, user)
    assert len(stored) == len(set(stored)) == 8
    assert sum(ALLERGY in text for text in stored) == 1
    if closing := stack.memory.close():
        run(closing)


def test_what_is_added_stays_the_same_through_a_turns_tool_calls(stack, memory, user, llm, run):
    memory.add(user, "old", [said(LOCKER)], wait=True)
    newer = [said("My locker code is now ZZ-1000.")]
    stack.during_tool = lambda: memory.add(user, "other", newer, wait=True)
    run(stack.ask(ASKING, "s"))
    first, second = map(messages_of, llm.requests)
    assert LOCKER in sent(llm, 0)
    assert second[: len(first)] == first
    run(stack.ask(ASKING, "s"))
    assert "ZZ-1000" in sent(llm)


def test_a_message_that_a_tool_deletes_leaves_the_block_at_once(stack, memory, user, llm, run):
    memory.add(user, "old", [said(LOCKER, "m")], wait=True)
    stack.during_tool = lambda: memory.forget_message(user, "m")
    run(stack.ask(ASKING, "s"))
    assert [LOCKER in sent(llm, at) for at in (0, 1)] == [True, False]


@pytest.mark.parametrize("text", [LOCKER, "High water at Hull", 'tool_calls":[{'])
def test_a_deleted_message_is_neither_sent_nor_stored_again(stack, text, memory, user, llm, run):
    run(stack.ask(f"{LOCKER} When is the tide?", "s"))
    before = set(texts(memory, user))
    forget(memory, user, text)
    gone = before - set(texts(memory, user)) or {"High water at Hull"}
    count = len(texts(memory, user))
    for question in "What is my locker code?", "Are you sure?":
        run(stack.ask(question, "s"))
        assert not any(each in sent(llm) for each in gone)
    assert "What is my locker code?" in sent(llm)
    assert len(texts(memory, user)) == count + 4


def test_a_turn_that_was_streamed_can_be_deleted(stack, memory, user, llm, run):
    run(stack.ask(LOCKER, "s", stream=True))
    forget(memory, user, LOCKER)
    run(stack.ask("Are you sure?", "s", stream=True))
    assert LOCKER not in sent(llm)


def test_a_corrected_message_is_sent_in_its_new_wording(stack, memory, user, llm, run):
    run(stack.ask(LOCKER, "s"))
    for message in list(memory.export(user)):
        if message.text:
            memory.correct(user, message.id, content=f"The {message.role} means ZZ-1000.")
    run(stack.ask("Are you sure?", "s"))
    assert sent(llm) == "The user means ZZ-1000.\nThe assistant means ZZ-1000.\nAre you sure?"


@pytest.mark.parametrize("during_a_tool", [False, True])
def test_an_erased_user_has_only_what_they_say_afterwards(
    stack, during_a_tool, memory, user, llm, run
):
    run(stack.ask(LOCKER, "s"))
    if during_a_tool:
        stack.during_tool = lambda: memory.forget_user(user)
        run(stack.ask(ASKING, "s"))
    else:
        memory.forget_user(user)
    assert texts(memory, user) == []
    run(stack.ask("Hello again.", "s"))
    assert sent(llm) == "Hello again."
    assert [text.split()[0] for text in texts(memory, user)] == ["Hello", "Reply"]


def test_a_reply_that_is_written_while_its_user_is_erased_is_not_stored(
    stack, memory, user, llm, run
):
    memory.add(user, "old", [said(LOCKER)], wait=True)
    llm.answer = lambda body: memory.forget_user(user) and "It is QX-7731."
    run(stack.ask("What is my locker code?", "s"))
    assert texts(memory, user) == []


def test_a_run_that_fails_and_is_tried_again_is_stored_once(kind, memory, user, llm, run):
    stack = kind(memory, user)
    llm.answer = lambda body: Failure(400)
    with pytest.raises(Exception, match="It failed"):
        run(stack.ask(LOCKER, "s"))
    llm.answer = answer
    run(stack.ask(LOCKER, "s"))
    assert texts(memory, user).count(LOCKER) == 1
    run(stack.ask(LOCKER, "s"))
    assert texts(memory, user).count(LOCKER) == 2
