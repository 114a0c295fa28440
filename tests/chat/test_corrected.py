"""A chat client knows nothing of a correction, and goes on sending the old wording."""

import pytest

from longrecall.messages import Message
from tests.chat.client import texts, turns
from tests.prompt.histories import assistant, user


@pytest.mark.parametrize("session", ["now", None])
@pytest.mark.parametrize(("count", "number"), [(1, 0), (2, 1), (2, 3)])
def test_the_model_gets_the_new_wording_and_the_log_keeps_it(client, session, count, number):
    history = turns(count)
    client.play(history, session)
    id = list(client.memory.export("ana"))[number].id
    client.memory.correct("ana", id, "First try")
    client.memory.correct("ana", id, "Corrected")
    expected = texts(history)
    expected[number] = "Corrected"
    for question in "More", "Still more":
        turn = client.send([*history, user(question)], assistant(f"{question}!"), session)
        assert texts(turn.body["messages"]) == [*expected, question]
        history += [user(question), assistant(f"{question}!")]
        expected += texts(history[-2:])
    assert (client.stored(), client.stored(current=False)) == (expected, [])


def test_a_reply_to_a_wording_that_was_corrected_meanwhile_is_not_stored(client):
    turn = client.begin([user("I live in Leeds")])
    client.memory.correct("ana", turn.stored_ids[-1], "I live in York")
    assert client.memory.finish_turn(turn, Message(**assistant("Leeds is nice"))) is None
    assert client.stored() == ["I live in York"]
