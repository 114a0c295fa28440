"""A wrong guess hides nothing that the user said, and brings nothing back that was erased."""

import itertools
import random
import time

import pytest

from longrecall.memory import Memory
from tests.chat.client import SYSTEM, Client, talk, texts
from tests.chat.tabs import Tab, findable
from tests.chat.test_recognition import forget
from tests.chat.test_storing import named_or_not, session_count
from tests.prompt.histories import assistant, calling, result, said_in, user

ALLERGY, PIN = "My son Tom is allergic to peanuts", "My PIN is 4471"
OTTERS = "Tell me about sea otters"
OPENINGS = [
    [("hi", "Hello!")],
    [("hi", "Hello!"), ("Can you help me?", "Of course.")],
    [("Act as my family nutritionist", "Sure."), ("I have a question", "Go ahead.")],
]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Memory.open(tmp_path_factory.mktemp("data")) as memory:
        yield memory


@pytest.fixture
def client(shared):
    shared.forget_user("ana")
    return Client(shared)


def opened(client, opening, session=None):
    tab = Tab(client, session)
    for text, reply in opening:
        tab.say(text, reply)
    return tab


@named_or_not
@pytest.mark.parametrize("opening", OPENINGS[1:])
def test_a_new_chat_that_opens_alike_hides_nothing_of_an_old_one(client, opening, session):
    opened(client, opening, session).say(ALLERGY)
    opened(client, [opening[0], (opening[1][0], "Yes, gladly.")], session)
    while client.memory.status().pending:
        time.sleep(0.01)
    assert client.memory.search("ana", "peanuts")[0].text == ALLERGY
    assert "peanuts" in str(client.memory.facts.list("ana"))


def test_chats_that_share_only_small_talk_stay_apart(client):
    for text in ALLERGY, "My daughter Eva is allergic to shellfish":
        opened(client, OPENINGS[1]).say(text)
    assert (session_count(client), client.stored(current=False)) == (2, [])


def test_an_edit_hides_the_turn_that_it_rewrites_and_no_later_one(client):
    tab = Tab(client, "now").say(OTTERS).say("I have 400 euros", "Tight").say(ALLERGY, "Noted")
    tab.edit(2, "I have 900 euros", "Fine")
    assert findable(client) == [OTTERS, "OK", ALLERGY, "Noted", "I have 900 euros", "Fine"]
    assert not any("400" in hit.text for hit in client.memory.search("ana", "400 euros"))


@named_or_not
def test_questions_after_an_example_that_was_once_asked_are_all_remembered(client, session):
    example = Tab(client, session).say("Translate: the cat is on the table").history
    places = "dog is in the garden", "bird is in the cage", "bird is in the garden"
    questions = [f"Translate: the {place}" for place in places]
    for text in questions:
        Tab(client, session, example).say(text)
    assert findable(client)[2::2] == questions


@named_or_not
@pytest.mark.parametrize("opening", OPENINGS[::2])
@pytest.mark.parametrize("answered", [True, False])
def test_an_erased_history_does_not_come_back_after_a_like_opening(
    client, session, opening, answered
):
    old = opened(client, opening, session).say(PIN, "Noted 4471")
    client.memory.forget_user("ana")
    text, reply = opening[0]
    Tab(client, session).say(text, reply if answered else None)
    old.say("And cheese?", "Feta").say("And bread?", "Spelt").regenerate("Rye")
    assert client.stored() == [
        text,
        *[reply] * answered,
        "And cheese?",
        "Feta",
        "And bread?",
        "Rye",
    ]


@named_or_not
def test_a_client_may_go_back_to_an_old_branch(client, session):
    tab = Tab(client, session).say(OTTERS, "Furry")
    first = Tab(client, session, tab.history)
    tab.regenerate("Sleek")
    first.say("More?", "No")
    assert (client.stored(), session_count(client)) == ([OTTERS, "Furry", "More?", "No"], 1)


def test_a_tool_result_that_comes_with_the_next_question_is_stored(client):
    client.send([user("Look")], calling("a"))
    client.fail([user("Look"), calling("a"), result("a", "Found"), user("Stop")])
    assert client.stored() == ["Look", "", "Found", "Stop"]


def test_with_no_session_named_a_first_answer_is_regenerated_in_its_session(client):
    tab = Tab(client).say(OTTERS, "Sea otters are furry")
    for reply in "Sea otters are sleek", "Sea otters float":
        assert texts(tab.regenerate(reply, top_k=9).shown) == [OTTERS]
    client.memory.forget_session("ana", tab.session)
    assert list(client.memory.export("ana")) == []


def test_with_no_session_named_the_same_question_on_another_day_is_another_chat(client):
    said = [each | {"timestamp": "2020-01-01"} for each in talk(OTTERS, "Furry")]
    client.memory.add("ana", "chat-old", said)
    Tab(client).say(OTTERS, "Sleek")
    assert (session_count(client), client.stored(current=False)) == (2, [])


def test_with_no_session_named_a_corrected_first_message_is_kept_but_not_recalled(client):
    old = "I live in Leeds and need a dentist"
    tab = Tab(client).say(old).say("Which is cheapest?")
    assert "Leeds" not in said_in(tab.edit(0, old.replace("Leeds", "York"), top_k=9).shown)
    assert old in client.stored()


def test_with_no_session_named_a_chat_gets_no_other_chats_system_prompt(client):
    client.fail([SYSTEM, user(OTTERS)], None)
    assert texts(Tab(client).say(OTTERS).shown) == [OTTERS]


@named_or_not
def test_a_client_that_resends_its_history_may_drop_its_system_prompt(client, session):
    tab = Tab(client, session, [SYSTEM]).say(OTTERS)
    del tab.history[0]
    assert texts(tab.say("More?").shown) == [OTTERS, "OK", "More?"]


@pytest.mark.parametrize("roles", [("system", "developer"), ("developer", "system")])
def test_a_system_and_a_developer_message_are_recalled_as_one(client, roles):
    given = [{"role": role, "content": role} for role in roles]
    client.memory.add("ana", "now", [*given, user("Hi")])
    first, second = client.memory.recall("ana", session="now").messages
    assert (first, second["role"]) == ({"role": "system", "content": "\n\n".join(roles)}, "user")


@named_or_not
@pytest.mark.parametrize("whole", [False, True])
def test_regenerating_does_not_store_a_deleted_question_again(client, session, whole):
    tab = Tab(client, session).say(OTTERS, "Furry").say(PIN, "Noted")
    client.memory.forget_session("ana", tab.session) if whole else forget(client, PIN)
    assert PIN in said_in(tab.regenerate("4471 it is").shown)
    assert PIN not in said_in(tab.say("And beavers?", "Busy").shown)
    assert not any("4471" in message.text for message in client.memory.export("ana"))
    assert (client.stored()[-2:], session_count(client)) == (["And beavers?", "Busy"], 1)


def test_a_window_of_one_reply_and_one_question_continues_its_session(client):
    tab = Tab(client, window=2)
    for n in range(3):
        tab.say(f"Question {n}", f"Otters eat {n} clams")
    tab.regenerate("Otters eat urchins")
    assert (session_count(client), len(client.stored())) == (1, 6)


@named_or_not
@pytest.mark.parametrize("place", [1, 3])
def test_a_reply_that_the_client_has_changed_does_not_end_the_session(client, session, place):
    tab = Tab(client, session).say(OTTERS, "Furry").say("Where?", "At sea")
    said = texts(tab.history)
    tab.history[place] = assistant("Changed")
    tab.say("More?", "No").regenerate("Yes").say("Go on", "Done")
    assert client.stored() == [*said, "More?", "Yes", "Go on", "Done"]
    assert session_count(client) == 1


class Desk:
    """One user's tabs, and what must and must not be remembered of them."""

    def __init__(self, client, seed):
        self.client, self.random, self.numbers = client, random.Random(seed), itertools.count(100)
        self.tabs, self.kept, self.gone = [], set(), set()

    def fresh(self):
        """Returns a text that shares only stop words with any other."""
        number = next(self.numbers)
        return f"It is the {number}1 of the {number}2 in my {number}3"

    def say(self, tab, text):
        self.kept.add(text)
        tab.say(text, self.random.choice(["OK", self.fresh(), self.fresh()]))

    def open(self, _=None):
        session = self.random.choice([None, None, None, self.fresh()])
        self.tabs.append(opened(self.client, self.random.choice(OPENINGS), session))

    def go_on(self, tab):
        self.say(tab, self.fresh())

    def thank(self, tab):
        tab.say("thanks", "You're welcome!")

    def fork(self, tab):
        self.tabs.append(Tab(self.client, tab.name, tab.history))

    def go_back(self, tab):
        """Returns the question that it takes out of the history, with all that follows."""
        place = self.random.randrange(0, len(tab.history), 2)
        text = tab.history[place]["content"]
        del tab.history[place:]
        return text

    def regenerate(self, tab):
        text = self.go_back(tab)
        # The question is the request's newest turn, so it may be stored again.
        self.gone.discard(text)
        tab.say(text, self.fresh())

    def ask_another(self, tab):
        self.go_back(tab)
        self.go_on(tab)

    def reword(self, tab):
        old = self.go_back(tab)
        # Its other wordings may be hidden as well.
        self.kept = {text for text in self.kept if old[:20] not in text}
        tab.say(f"{old[:34]} {next(self.numbers)}4", self.fresh())

    def delete_message(self, tab):
        text = self.random.choice(texts(tab.history))
        self.removing(lambda: forget(self.client, text))

    def delete_session(self, tab):
        self.removing(lambda: self.client.memory.forget_session("ana", tab.session))

    def erase(self, _):
        self.removing(lambda: self.client.memory.forget_user("ana"))

    def removing(self, remove):
        before, found = self.held(), set(findable(self.client))
        remove()
        self.gone |= {text for text in before - self.held() if text.startswith("It is")}
        self.kept -= found - set(findable(self.client))

    def held(self):
        return {message.text for message in self.client.memory.export("ana")}

    def step(self):
        common = [self.open, self.go_on, self.go_on, self.go_on, self.thank, self.regenerate]
        rare = [self.ask_another, self.reword, self.fork, self.delete_message, self.erase]
        tab = self.random.choice(self.tabs[-4:])
        self.random.choice(common * 2 + rare + [self.delete_session] * bool(tab.session))(tab)


@pytest.mark.parametrize("seed", range(2))
def test_whatever_tabs_do_nothing_is_hidden_and_nothing_comes_back(client, seed):
    desk = Desk(client, seed)
    desk.open()
    for _ in range(60):
        desk.step()
        assert desk.kept <= set(findable(client))
        assert desk.gone.isdisjoint(desk.held())
