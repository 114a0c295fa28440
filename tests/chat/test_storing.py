"""The proxy stores each turn once, whatever else a client sends with it."""

import pytest

from longrecall.errors import OverBudget
from longrecall.messages import Message
from tests.chat.client import SYSTEM, talk, texts, turns
from tests.prompt.histories import assistant, said_in, user

named_or_not = pytest.mark.parametrize("session", ["now", None])
EXAMPLES = talk("Cat", "Chat", "Dog", "Chien")


def picture(url, text="What is this?"):
    return user([{"type": "text", "text": text}, {"type": "image_url", "image_url": {"url": url}}])


def session_count(client):
    return len(client.memory.sessions("ana").sessions)


@named_or_not
def test_example_turns_reach_the_model_and_only_the_questions_are_stored(client, session):
    for question in "Horse", "Kayak":
        client.fail([*EXAMPLES, user(question)], session)
        turn = client.send([*EXAMPLES, user(question)], assistant(f"Un {question}"), session)
        assert texts(turn.body["messages"]) == [*texts(EXAMPLES), question]
    client.send([*EXAMPLES, *talk("Kayak", "Un Kayak", "Thanks")], assistant("Bye"), session)
    assert client.stored() == ["Horse", "Un Horse", "Kayak", "Un Kayak", "Thanks", "Bye"]


def test_backfill_stores_the_history_too(client):
    history = turns(4)
    client.send(history[2:5], history[5], backfill=True)
    assert client.stored() == texts(history[2:6])
    client.send(history[:7], history[7], backfill=True)
    assert client.stored() == texts(history)


def test_without_store_it_recalls_and_stores_nothing(client):
    client.memory.add("ana", "past", [user("My kayak is red.")], wait=True)
    turn = client.send([user("Which kayak is mine?")], assistant("Red"), store=False, top_k=1)
    assert "My kayak is red." in said_in(turn.body["messages"])
    assert client.stored() == ["My kayak is red."]
    client.name = "nobody"
    client.send(talk("Hi", "Yo", "Well?"), assistant("Well."), store=False)
    assert client.memory.status().users == 1


def test_a_chat_that_is_refused_stores_nothing(client):
    with pytest.raises(OverBudget):
        client.begin([SYSTEM, user("word " * 100)], budget=50)
    assert client.memory.status().users == 0


@named_or_not
@pytest.mark.parametrize(
    "wrapping", ["{}", "[Sent at 9:1{n}] {}", "<context>{n}</context> {} Cite."]
)
def test_a_client_may_strip_reasoning_and_wrap_only_its_newest_message(client, session, wrapping):
    history = turns(4)
    for n in range(0, 8, 2):
        asked = user(wrapping.format(history[n]["content"], n=n))
        reply = assistant(f"<think>\nPLUMTREE\n</think>\n\n{history[n + 1]['content']}")
        client.send([*history[:n], asked], reply, session)
    assert (len(client.stored()), client.stored(current=False), session_count(client)) == (8, [], 1)
    assert "PLUMTREE" not in str(client.memory.search("ana", "PLUMTREE"))


def test_another_picture_under_the_same_words_is_an_edit(client):
    client.play([*turns(1), picture("old"), assistant("A boat")])
    turn = client.send([*turns(1), picture("new")], assistant("A bike"))
    assert "old" not in str(turn.body)
    shown = client.fail([user("Its colour?")])
    assert (shown[2]["content"], shown[3]["content"]) == (picture("new")["content"], "A bike")


@pytest.mark.parametrize("history", [[], turns(1)])
def test_two_questions_at_once_each_get_and_keep_their_own_answer(client, history):
    client.play(turns(1))
    begun = [client.begin([*history, user(f"What is {n}?")]) for n in (1, 2)]
    for n, turn in enumerate(begun, 1):
        assert texts(turn.body["messages"]) == [*texts(turns(1)), f"What is {n}?"]
        client.memory.finish_turn(turn, Message(**assistant(f"It is {n}.")))
    assert client.stored()[2:] == ["What is 1?", "It is 1.", "What is 2?", "It is 2."]


@named_or_not
def test_one_question_twice_at_once_is_stored_with_one_answer(client, session):
    for n, turn in enumerate([client.begin([user("Hi")], session) for _ in range(2)]):
        client.memory.finish_turn(turn, Message(**assistant(f"Hello {n}")))
    assert [message.text for message in client.memory.export("ana")] == ["Hi", "Hello 0"]


@pytest.mark.parametrize("other", ["other", None])
def test_a_deletion_reaches_its_own_conversation_only(client, other):
    history = [SYSTEM, *talk("yes", "OK", "Tea: 3 euros", "OK")]
    client.play(history)
    client.memory.forget_session("ana", "now")
    client.play(history, other)
    assert texts(client.fail([*history, user("Total?")], other)) == [*texts(history), "Total?"]
    assert client.stored() == [*texts(history), "Total?"]


def test_of_two_equal_messages_only_the_deleted_one_is_dropped(client):
    history = talk("yes", "Good", "yes", "Fine")
    client.play(history)
    client.memory.forget_message("ana", next(client.memory.export("ana")).id)
    assert texts(client.fail([*history, user("So")])) == ["[start]", "Good", "yes", "Fine", "So"]
    assert client.stored() == ["Good", "yes", "Fine", "So"]


def test_a_deleted_conversation_with_no_name_is_not_sent_again(client):
    history = turns(4)
    client.memory.forget_session("ana", client.play(history[:4], None))
    for end in 5, 7:
        turn = client.send(history[:end], history[end], None)
        assert texts(turn.body["messages"]) == texts(history[4:end])


@named_or_not
def test_an_erased_users_open_tab_stores_only_its_new_turns(client, session):
    history = turns(5)
    client.play(history[:6], session)
    client.memory.forget_user("ana")
    for end in 7, 9:
        client.send(history[:end], history[end], session)
    assert (client.stored(), session_count(client)) == (texts(history[6:]), 1)


@pytest.mark.parametrize("reply", [" red.", "It is red."])
def test_a_prefill_and_its_continuation_are_one_reply(client, reply):
    turn = client.send(talk("Colour?", "It is"), assistant(reply))
    assert texts(turn.body["messages"]) == ["Colour?", "It is"]
    assert client.stored() == ["Colour?", "It is red."]
