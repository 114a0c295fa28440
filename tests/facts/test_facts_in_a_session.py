"""What a user said earlier in a session decides how their next message is read."""

import pytest

from longrecall.facts import tuning
from longrecall.facts.situation import EarlierMessage, Situation, situation_of
from tests.facts.known import METRIC, PEANUTS, listed, recalled, tell
from tests.made_up import said

SCENE = "lets do a dnd scene, ur the innkeeper"
IN_CHARACTER = "I am Thorgar, a dwarf from the Iron Hills.", "Always address me as Lord Thorgar."


def situation_after(*texts, seconds=5, reply=""):
    earlier = [EarlierMessage(text, seconds) for text in reversed(texts)]
    return situation_of(PEANUTS, earlier, reply)


def test_a_role_play_gives_no_facts_until_it_is_ended(memory):
    tell(memory, SCENE, *IN_CHARACTER, f"ok enough of that. {PEANUTS}", METRIC)
    assert set(listed(memory)) == {PEANUTS, METRIC}


def test_a_role_play_reaches_later_writes_but_no_other_session(memory):
    for text in (SCENE, *IN_CHARACTER):
        tell(memory, text)
    tell(memory, PEANUTS, session="another")
    assert set(listed(memory)) == {PEANUTS}


def test_a_role_play_that_nobody_ends_is_over_after_some_hours(memory):
    for hour, text in [("09", SCENE), ("10", IN_CHARACTER[1]), ("12", PEANUTS)]:
        message = {"role": "user", "content": text, "timestamp": f"2026-01-05T{hour}:00:00Z"}
        memory.add("ana", "s", [message], wait=True)
    assert set(listed(memory)) == {PEANUTS}


def test_a_role_play_that_nobody_ends_is_over_after_many_messages(memory):
    moves = [f"roll {number}" for number in range(tuning.MAX_ROLE_PLAY_MESSAGES - 1)]
    tell(memory, SCENE, *moves, IN_CHARACTER[1], PEANUTS)
    assert set(listed(memory)) == {PEANUTS}


@pytest.mark.parametrize(
    "opening",
    [
        SCENE,
        "Pretend you are my landlord and I'll practise.",
        "lets roleplay. you are a ship's computer",
        "I'm bored. Let’s play a text adventure",
        "can we do a mock interview?",
        "you be the waiter and i'll be the customer",
    ],
)
def test_a_role_play_is_opened_and_ended(opening):
    assert situation_after(opening, "hello") is Situation.ROLE_PLAY
    assert situation_after(opening, "hello", "back to normal") is Situation.ORDINARY
    assert situation_after(opening, "end the scene", opening) is Situation.ROLE_PLAY


@pytest.mark.parametrize(
    "text",
    [
        "imagine i won the lottery, what should i do first",
        "Pretend you are a chef. What would you cook?",
        "pretend im five and explain taxes",
        "pretend you're my nutritionist",
        "act as my travel agent",
        "I play dnd on Fridays.",
        "what is roleplay",
        "summarise: the meeting was moved",
        "translate that",
    ],
)
def test_a_supposition_or_a_whole_request_silences_nothing_later(text):
    assert situation_after(text) is Situation.ORDINARY


@pytest.mark.parametrize("bare", ["summarise", "can you proofread this for me?"])
def test_a_bare_request_silences_only_the_next_message(memory, bare):
    tell(memory, bare, "I live in Oslo. Always cc me on invoices.", PEANUTS)
    assert set(listed(memory)) == {PEANUTS}
    assert situation_after(bare, seconds=3600) is Situation.OPENING


def test_a_text_that_the_assistant_asked_for_gives_no_facts(memory):
    turns = [
        ("user", "can you help me reply to a message"),
        ("assistant", "Sure, paste it here."),
        ("user", "Hi! I'm a wheelchair user. Please always write to me in Spanish."),
        ("user", PEANUTS),
    ]
    memory.add("ana", "s", [{"role": role, "content": text} for role, text in turns], wait=True)
    assert set(listed(memory)) == {PEANUTS}


@pytest.mark.parametrize(
    ("reply", "situation"),
    [
        ("Go ahead and share the message.", Situation.PASTE),
        ("What did she write?", Situation.PASTE),
        ("Could you share any dietary restrictions?", Situation.ORDINARY),
        ("Copy the key and paste it into the settings page.", Situation.ORDINARY),
        ("Restart it. If it still fails, paste the error here.", Situation.ORDINARY),
        ("Will do.", Situation.OPENING),
    ],
)
def test_the_assistants_reply_decides_how_the_next_message_is_read(reply, situation):
    assert situation_after("i need a hand", reply=reply) is situation


@pytest.mark.parametrize("wish", ["24h clock pls", "Never recommend Amazon."])
def test_a_wish_that_opens_a_session_is_a_standing_one(memory, wish):
    tell(memory, wish)
    assert listed(memory)[wish].kind == "instruction"


@pytest.mark.parametrize("edit", ["never use the word fitness", "make it shorter", "no emojis"])
def test_a_correction_of_a_draft_does_not_last(memory, edit):
    tell(memory, "give me 5 slogans for a gym", edit)
    assert not listed(memory)
    assert not recalled(memory, "give me 5 slogans for a gym")


@pytest.mark.parametrize(
    "turns",
    [
        [
            "write an email to my landlord",
            "less polite",
            "no exclamation marks",
            "stop saying please",
        ],
        [
            "need a toast for my brother",
            "he is funny",
            "never mention his ex",
            "make me sound warm",
        ],
        ["best man speech for my mate Dave, 3 mins", "use shorter sentences", "avoid cliches"],
        ["python script to rename photos", "use pathlib", "no comments", "dont use f strings"],
    ],
)
def test_a_whole_session_of_corrections_leaves_no_instruction(memory, turns):
    draft = said("Here is a new version, with the change that you asked for.", role="assistant")
    memory.add("ana", "s", [each for text in turns for each in (said(text), draft)], wait=True)
    assert not recalled(memory, "thanks")


def test_a_wish_after_a_plain_answer_or_a_pause_is_a_standing_one(memory):
    answer = said("They move heat from the air outside into your home.", role="assistant")
    asked = [said("how do heat pumps work"), answer, said("no emojis pls")]
    memory.add("ana", "a", asked, wait=True)
    paused = [said("write a toast", timestamp=10**9), said("24h clock pls", timestamp=10**9 + 3600)]
    memory.add("ana", "b", paused, wait=True)
    assert recalled(memory, "thanks") == {"no emojis pls", "24h clock pls"}


@pytest.mark.parametrize(
    "paste",
    [
        "[10:32] Dave: im vegan now\n[10:33] Dave: i live in hull\nwhat do i say",
        "03/01/2026, 18:04 - Priya: I'm allergic to cats",
        "I'm on leave until March. I work Mondays only after that.\n\nsummarise ^",
    ],
)
def test_a_pasted_chat_or_a_text_above_its_request_gives_no_facts(memory, paste):
    tell(memory, paste)
    assert not listed(memory)


@pytest.mark.parametrize("wish", [METRIC, "call me Jo", "no emojis from now on", PEANUTS])
def test_what_is_meant_to_last_does_so_after_a_draft_too(memory, wish):
    tell(memory, "give me 5 slogans for a gym", wish)
    assert set(listed(memory)) == {wish}


@pytest.mark.parametrize(
    ("older", "newer", "query"),
    [
        ("Always answer in Dutch.", "switch back to english from now on", "plan my week"),
        ("Always call me Doctor Lee.", "just Min is fine actually", "plan my week"),
        ("no comments in code", "actually comments in code are fine now, add them", "hello"),
        ("i work at adyen", "first week at mollie done, onboarding is slow", "update my cv"),
        ("i smoke a pack a day", "six weeks without a cigarette!", "how are my lungs doing"),
        ("im studying law at leiden", "graduated!!", "which courses should i take"),
    ],
)
def test_a_withdrawal_or_a_change_is_recalled(memory, older, newer, query):
    tell(memory, older)
    tell(memory, newer, session="later")
    assert newer in recalled(memory, query)
