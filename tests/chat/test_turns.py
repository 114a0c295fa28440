import itertools
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longrecall.formats.openai_chat import StreamedReply
from longrecall.memory import Memory
from longrecall.messages import Message
from longrecall.requests import CompletionRequest
from tests.prompt.histories import assistant, calling, result, said_in, user
from tests.upstream import fault_in, upstream

SYSTEM = {"role": "system", "content": "Be brief."}


class Client:
    """Takes turns as the proxy does, with the replies that it is told to."""

    def __init__(self, memory, name="ana"):
        self.memory, self.name = memory, name

    def begin(self, messages, session="now", **options):
        request = CompletionRequest(messages=messages, longrecall={"top_k": 0} | options)
        turn = self.memory.begin_turn(self.name, session, request)
        assert fault_in(turn.body["messages"]) is None
        return turn

    def send(self, messages, reply, session="now", **options):
        turn = self.begin(messages, session, **options)
        self.memory.finish_turn(turn, Message(**reply))
        return turn

    def play(self, history, session="now"):
        for end, message in enumerate(history):
            if message["role"] == "assistant":
                turn = self.send(history[:end], message, session)
        return turn.addition.session

    def stored(self, current=True):
        return [m.text for m in self.memory.export(self.name) if m.current == current]


@pytest.fixture
def client(any_database, settings):
    with upstream() as llm, Memory.open(settings.model_copy(update={"llm_url": llm.url})) as memory:
        yield Client(memory)


def talk(*texts):
    return [say(text) for say, text in zip(itertools.cycle([user, assistant]), texts)]


def turns(count):
    return talk(*(f"{kind} {n}" for n in range(count) for kind in ("Question", "Answer")))


def texts(messages):
    return [message["content"] or "" for message in messages]


def test_twenty_resent_turns_a_regenerated_answer_and_an_edit(client):
    history = [SYSTEM, *turns(20)]
    client.play(history)
    assert client.stored() == texts(history)

    turn = client.send(history[:-1], assistant("Better"), top_k=50, query="Answer 19")
    assert turn.recall.recalled
    assert "Answer 19" not in said_in(turn.body["messages"])
    edited = [*history[:-4], user("Reworded")]
    turn = client.send(edited, assistant("So be it"), top_k=50, query="Question 18")
    assert "Question 18" not in said_in(turn.body["messages"])
    assert client.stored() == [*texts(edited), "So be it"]
    assert client.stored(current=False) == [*texts(history[-4:]), "Better"]


def test_an_answer_stays_until_its_regeneration_succeeds(client):
    client.play(turns(2))
    client.begin(turns(2)[:-1])
    assert client.stored() == texts(turns(2))


@settings(max_examples=25)
@given(
    said=st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("xy")), min_size=1, max_size=7),
    window=st.sampled_from([1, 2, 3, 5, 100]),
)
def test_however_much_is_resent_and_repeated_each_message_is_stored_once(client, said, window):
    client = Client(client.memory, uuid.uuid4().hex)
    history = talk(*itertools.chain(*said))
    for end in range(1, len(history), 2):
        client.send([SYSTEM, *history[:end][-window:]], history[end])
    assert (client.stored(), client.stored(current=False)) == (texts([SYSTEM, *history]), [])


def test_a_client_may_leave_out_tool_exchanges_or_the_middle(client):
    history = [user("Look"), calling("a"), result("a"), assistant("Found"), *turns(4)]
    client.play(history)
    client.send([history[0], *history[3:], user("More")], assistant("Yes"))
    client.send([history[0], history[3], *talk("More", "Yes", "End")], assistant("Bye"))
    assert client.stored() == [*texts(history), "More", "Yes", "End", "Bye"]


def test_in_doubt_it_appends(client):
    client.play(talk("Yes", "Good", "No", "Pity"))
    client.send(talk("Other", "Good", "Then"), assistant("Well"))
    assert client.stored() == ["Yes", "Good", "No", "Pity", "Other", "Good", "Then", "Well"]


def test_a_changed_system_prompt_is_stored_and_alone_is_pinned(client):
    client.play([SYSTEM, *turns(1)])
    other = {"role": "system", "content": "Be bold."}
    client.send([other, user("Next")], assistant("Right"))
    turn = client.send([user("Last")], assistant("Bye"))
    assert turn.body["messages"][0] == other
    assert "Be brief." not in said_in(turn.body["messages"])


def test_a_deleted_message_that_is_resent_is_neither_stored_nor_sent(client):
    history = talk("Hello", "Hi", "PLUMTREE", "Noted", "Next", "Right")
    client.play(history)
    client.memory.forget_message("ana", client.memory.search("ana", "PLUMTREE")[0].id)
    turn = client.send([*history, user("More")], assistant("Yes"), strategy="full")
    assert texts(turn.body["messages"]) == ["Hello", "Hi", "Noted", "Next", "Right", "More"]

    client.memory.forget_session("ana", "now")
    client.send([*history, user("PLUMTREE")], assistant("Again?"))
    assert client.stored() == ["PLUMTREE", "Again?"]


def test_an_expired_session_does_not_take_the_system_prompt_or_a_tool_with_it(client):
    history = [SYSTEM, user("Look"), calling("a"), result("a"), assistant("Found")]
    client.play(history)
    client.memory.forget_session("ana", "now")
    client.send(history[:2], history[2])
    assert texts(client.begin(history[:4]).body["messages"]) == texts(history[:4])


def test_two_tries_at_once_store_the_question_once(client):
    client.play(turns(1))
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(client.begin, [turns(2)[:-1]] * 8))
    assert client.stored() == texts(turns(2)[:-1])


def test_the_answer_to_a_question_that_was_edited_meanwhile_is_superseded(client):
    client.play(turns(1))
    slow = client.begin([*turns(1), user("First wording")])
    client.send([*turns(1), user("Second wording")], assistant("Quick"))
    client.memory.finish_turn(slow, Message(**assistant("Slow")))
    assert client.stored(current=False) == ["First wording", "Slow"]


def test_a_turn_comes_last_even_after_messages_dated_ahead(client):
    client.memory.add("ana", "now", [user("Early", timestamp="2999-01-01")])
    client.send([user("Later")], assistant("Last"))
    assert client.stored() == ["Early", "Later", "Last"]


def test_with_no_session_named_each_conversation_finds_its_own(client):
    first = talk("Hi", "Hello", "Kayaks?", "Red", "Price?", "High")
    second = talk("Hi", "Hello", "Cellos?", "Old")
    sessions = client.play(first, None), client.play(second, None)
    assert client.send(first[:-1], assistant("Low"), None).addition.session == sessions[0]
    assert (
        client.send([*second, user("Oh")], assistant("Yes"), None).addition.session == sessions[1]
    )
    assert client.stored() == [*texts(first[:-1]), "Low", *texts(second), "Oh", "Yes"]


def test_with_no_session_named_a_retry_continues_and_a_doubt_starts_anew(client):
    assert client.begin([user("Hi")], None).addition.session == client.play(talk("Hi", "Yo"), None)
    alike = {client.play(talk("Hi", "Yo"), None) for _ in range(2)}
    assert client.play(talk("Hi", "Yo", "So", "Well"), None) not in alike
    assert client.stored(current=False) == []


def test_a_character_split_between_two_events_is_stored_whole():
    reply = StreamedReply()
    for delta in "Hi \ud83d", "\ude42 \ud83d":
        reply.read(b"data: " + json.dumps({"choices": [{"delta": {"content": delta}}]}).encode())
    assert (reply.message().text, reply.message().interrupted) == ("Hi 🙂 \ufffd", True)
