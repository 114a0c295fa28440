import itertools
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longrecall.messages import Message
from tests.chat.client import SYSTEM, Client, talk, texts, turns
from tests.prompt.histories import assistant, calling, result, said_in, user

pytestmark = pytest.mark.usefixtures("any_database")


def test_twenty_resent_turns_a_regenerated_answer_and_an_edit(client):
    history = [SYSTEM, *turns(20)]
    client.play(history)
    assert client.stored() == texts(history)

    turn = client.send(history[:-1], assistant("Better"), top_k=50, query="Answer 19", recent=1)
    assert turn.recall.recalled
    assert "Answer 19" not in said_in(turn.body["messages"])
    edited = [*history[:-4], user("Question 18, reworded")]
    turn = client.send(edited, assistant("So be it"), top_k=50, query="Answer 18")
    assert "Answer 18" not in said_in(turn.body["messages"])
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
    assert client.stored() == ["Yes", "Good", "No", "Pity", "Then", "Well"]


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
    assert texts(turn.body["messages"]) == ["Hello", "Hi\n\nNoted", "Next", "Right", "More"]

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


def test_the_answer_to_a_question_that_was_edited_away_meanwhile_is_superseded(client):
    client.play(turns(2))
    slow = client.begin([*turns(2), user("More")])
    client.send([*turns(1), user("Question 1, reworded")], assistant("Quick"))
    client.memory.finish_turn(slow, Message(**assistant("Slow")))
    assert client.stored(current=False) == ["Question 1", "Answer 1", "More", "Slow"]


def test_a_guessed_edit_leaves_the_window_and_is_still_found(client):
    client.play([*turns(1), *talk("My kayak is red", "Nice")])
    client.send([*turns(1), user("Book a dentist")], assistant("Done"))
    assert client.stored(current=False) == ["My kayak is red", "Nice"]
    assert client.memory.search("ana", "kayak")[0].text == "My kayak is red"
    client.memory.add(
        "copy", "now", [m.model_dump(exclude={"session"}) for m in client.memory.export("ana")]
    )
    assert client.memory.search("copy", "kayak")[0].text == "My kayak is red"

    client.send([*turns(1), user("Book a doctor")], assistant("Booked"))
    assert "dentist" not in str(client.memory.search("ana", "dentist"))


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
    alike = {client.play(talk(text, "Hm", "Thanks", "Bye"), None) for text in ("Cat", "Dog")}
    assert (
        client.send(talk("Thanks", "Bye", "So"), assistant("Hm"), None).addition.session
        not in alike
    )
    assert client.stored(current=False) == []
