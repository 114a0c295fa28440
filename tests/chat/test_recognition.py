"""Which conversation a request belongs to, and what it edits."""

import pytest

from tests.chat.client import SYSTEM, talk, texts, turns
from tests.chat.test_storing import picture, session_count
from tests.prompt.histories import assistant, said_in, user

HI = talk("hi", "Hello! How can I help?")
LOCKER = talk("My locker code is 8841", "Noted", "Name a colour", "Red", "Name a fruit", "Fig")
HAIKU = "Write a haiku on herons"


def forget(client, *gone):
    for message in [each for each in client.memory.export("ana") if each.text in gone]:
        client.memory.forget_message("ana", message.id)


def go_on(client, history, *questions, **options):
    """Returns all that the model was sent, with no session named."""
    sent = []
    for text in questions:
        history += talk(text, f"Reply {len(history)}")
        sent += client.send(history[:-1], history[-1], None, **options).body["messages"]
    return said_in(sent)


@pytest.mark.usefixtures("any_database")
def test_chats_with_the_same_opening_each_continue_one_session(client):
    chats = [list(HI), list(HI)]
    for _ in chats:
        client.play(HI, None)
    for n in range(3):
        for name, history in zip("AB", chats, strict=True):
            go_on(client, history, f"{name} asks {n}")
    assert (session_count(client), len(client.stored())) == (2, 16)
    forget(client, "A asks 0")
    assert "A asks 0" not in go_on(client, chats[0], "So", "Well")


@pytest.mark.usefixtures("any_database")
def test_a_session_that_holds_only_the_newest_turns_is_continued(client):
    history = LOCKER[:2]
    client.play(LOCKER, None)
    go_on(client, history, "Book my dentist")
    client.play(LOCKER[:2], None)
    go_on(client, history, "On Monday", "At nine")
    assert (session_count(client), len(client.stored())) == (3, 14)
    assert go_on(client, history, "What is my locker code?", top_k=9).count("8841") == 1


@pytest.mark.parametrize("gone", [texts(LOCKER[:1]), texts(LOCKER[:2])])
@pytest.mark.parametrize(("length", "kept"), [(4, 2), (6, 2), (6, 4)])
@pytest.mark.parametrize("edit", ["Name a tree", "Book my dentist"])
@pytest.mark.parametrize("edited_first", [False, True])
def test_a_deleted_message_is_not_sent_after_an_edit(
    client, gone, length, kept, edit, edited_first
):
    client.play(LOCKER[:length], None)
    history, questions = LOCKER[:kept], [edit, "Next", "More"]
    if edited_first:
        go_on(client, history, questions.pop(0))
    forget(client, *gone)
    assert "8841" not in go_on(client, history, *questions)
    assert "8841" not in str(client.stored())
    assert session_count(client) <= 2


@pytest.mark.parametrize("length", [4, 6])
def test_deleted_messages_count_towards_recognising_a_regeneration(client, length):
    client.play(LOCKER[:length], None)
    forget(client, "My locker code is 8841")
    turn = client.send(LOCKER[: length - 1], assistant("Plum"), None)
    assert ("8841" in said_in(turn.body["messages"]), session_count(client)) == (False, 1)


def test_after_a_distinctive_start_a_rewritten_second_question_is_an_edit(client):
    history = talk("Plan Oslo trip", "Budget?", "I have 400 euros", "Tight")
    client.play(history, None)
    assert "400" not in go_on(client, history[:2], "I have 900 euros", "My euros?", top_k=9)
    assert session_count(client) == 1


@pytest.mark.parametrize("start", ["hi", "Hello, how are you today?"])
def test_after_a_greeting_a_similar_question_is_another_chat(client, start):
    client.play(talk(start, "Hello", "I have 400 euros", "Tight"), None)
    go_on(client, talk(start, "Hello"), "I have 900 euros")
    assert (session_count(client), client.stored(current=False)) == (2, [])


def test_a_first_message_sent_again_is_regenerated(client):
    for n in range(3):
        turn = client.send([SYSTEM, user(HAIKU)], assistant(f"Haiku {n}"))
        assert (texts(turn.body["messages"]), turn.losses) == (["Be brief.", HAIKU], (0, 0))
    assert client.stored() == ["Be brief.", HAIKU, "Haiku 2"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I am alergic to walnuts. Any snack?", "I am allergic to walnuts. Any snack?"),
        ("I am allergic to walnuts. Any snack?", "I am allergic to walnuts. Any sweet snack?"),
    ],
)
def test_a_first_message_that_is_respelt_or_added_to_is_an_edit(client, old, new):
    for text in old, new:
        turn = client.send([user(text)], assistant("Figs"))
    assert texts(turn.body["messages"]) == [new]
    assert old in [hit.text for hit in client.memory.search("ana", "walnuts")]


def test_a_first_message_that_was_edited_unseen_is_gone_from_the_next_turn(client):
    old, new = "What is the capital of France?", "What is the capital of Spain?"
    client.send([user(old)], assistant("Paris"))
    client.send([user(new)], assistant("Madrid"))
    history = [user(new), assistant("Madrid"), user("Thanks!")]
    assert texts(client.send(history, assistant("Fine")).body["messages"]) == texts(history)


def test_another_picture_in_a_first_message_is_an_edit(client):
    client.send([picture("first.png")], assistant("A boat"))
    assert "first.png" not in str(client.send([picture("second.png")], assistant("A bike")).body)


def test_a_client_that_is_known_to_resend_may_edit_its_first_message_later(client):
    client.play([*talk("My kayak is bright red", "Nice"), *turns(2)])
    turn = client.send([user("My kayak is bright blue")], assistant("Fine"))
    assert texts(turn.body["messages"]) == ["My kayak is bright blue"]
    assert client.memory.search("ana", "Question 1")[0].text == "Question 1"


@pytest.mark.parametrize(
    "questions",
    [
        ["more", "more"],
        ["Tell me more please", "Tell me more please"],
        ["My dog is called Rex", "What is my dog called?"],
        ["Show me page 1 of the report", "Show me page 2 of the report"],
        ["Hi", HAIKU, HAIKU],
        [f"My daughter {name} is allergic to peanuts and shellfish" for name in ("Anna", "Maria")],
        [f"Translate this word into Polish: {word}" for word in ("cat", "dog", "owl", "bee")],
        ["Where is order 100023 at the moment?", "Where is order 100024 at the moment?"],
    ],
)
def test_a_client_that_sends_only_what_is_new_keeps_its_history(client, questions):
    for text in questions:
        turn = client.send([user(text)], assistant("OK"))
    assert texts(turn.body["messages"])[::2] == questions


@pytest.mark.usefixtures("any_database")
def test_stored_turns_that_are_left_out_are_counted(client):
    client.send([SYSTEM, user("word " * 9000)], assistant("Read"))
    assert client.send([SYSTEM, user("Translate it")], assistant("No")).losses == (2, 0)
    assert client.begin([user("Why not?")]).losses == (2, 0)
    assert client.begin([user("Well?")], budget=20_000).losses == (0, 0)
