"""Dates in a query, and facts that change, through the real memory."""

from datetime import datetime

import pytest

from tests.ranking.chatter import session

TOKYO = {"now": "2026-06-05T12:00+09:00", "timezone": "Asia/Tokyo"}


def at(moment):
    return datetime.fromisoformat(moment)


@pytest.fixture(scope="module")
def diarist(busy_person):
    return busy_person(
        session("yoga", at("2026-05-28T10:00+09:00"), "I do yoga every Tuesday.", "Tuesday it is."),
        session("spring", at("2026-05-22T10:00+09:00"), "I ate pizza.", "Pizza is hard to beat."),
        # In UTC these two are on Monday and on Tuesday.
        session("tuesday", at("2026-06-02T07:00+09:00"), "The boiler broke.", "Call a plumber."),
        session("wednesday", at("2026-06-03T07:00+09:00"), "Ramen for lunch!", "Enjoy the meal."),
        session("thursday", at("2026-06-04T22:00+09:00"), "I passed my exam.", "Well done to you."),
    )


@pytest.mark.parametrize(
    ("query", "day"),
    [
        ("What did I say last Tuesday?", "tuesday"),
        ("what did we talk about on Tuesday", "tuesday"),
        ("Remind me what I told you on 2 June.", "tuesday"),
        ("What happened on 2026-06-02?", "tuesday"),
        ("What did I tell you three days ago?", "tuesday"),
        ("What was I up to the day before yesterday?", "wednesday"),
        ("What did I eat on Wednesday?", "wednesday"),
        ("What did we discuss yesterday?", "thursday"),
        ("yesterday", "thursday"),
        ("What did I say two weeks ago?", "spring"),
    ],
)
def test_a_date_finds_that_days_messages_by_the_users_clock(diarist, query, day):
    assert diarist.search(query, **TOKYO)[0].session == day
    assert f"{day}-0" in [hit.id for hit in diarist.recall(query, **TOKYO).recalled]


def test_asking_what_was_said_on_a_day_recalls_no_other_day(diarist):
    recall = diarist.recall("What did I say last Tuesday?", **TOKYO)
    assert [hit.id for hit in recall.recalled] == ["tuesday-0", "tuesday-1"]
    assert "2026-06-02 Tue" in recall.context


def test_a_day_on_which_nothing_was_said_recalls_nothing(diarist):
    recall = diarist.recall("What did I say last Monday?", **TOKYO)
    assert (recall.recalled, recall.confidence) == ([], 0)


def test_a_weekday_can_be_the_subject(diarist):
    assert diarist.search("What do I do on Tuesday?", **TOKYO)[0].session == "yoga"


@pytest.mark.parametrize(
    "query", ["Where should I do yoga this week?", "I got a mat yesterday, when is my yoga?"]
)
def test_a_date_in_passing_does_not_bury_older_messages(diarist, query):
    assert diarist.search(query, **TOKYO)[0].session == "yoga"


CHANGES = [
    ("I'm based in Leeds.", "I'm in Bristol now, we moved.", "Where did I say I'm based?"),
    ("I live in Berlin", "Correction: we moved, it's Hamburg now", "Where do I live?"),
    ("I live in Toronto.", "We relocated to Denver last month.", "Which city do I live in?"),
    ("I work at Initech.", "I quit and started a job at Globex.", "Where do I work?"),
    ("My phone number is 555 0101.", "New number: 555 0188.", "What's my phone number?"),
    ("I drive a blue Fiat.", "Sold the Fiat, got a Volvo instead.", "What car do I drive?"),
    ("The wedding is on 4 July.", "Update: we pushed it to 12 August.", "When is the wedding?"),
    ("I'm a vegetarian.", "I eat fish now, by the way.", "Am I a vegetarian?"),
    ("My dentist is Dr. Okafor.", "I switched to Dr. Lindqvist.", "Who is my dentist?"),
    ("My favourite colour is green.", "Scratch that, I like red best.", "My favourite colour?"),
    ("Our rent is 900 a month.", "The landlord raised it to 1,050.", "How much is the rent?"),
    ("I take 20 mg of the statin.", "I take 40 mg of the statin.", "What statin do I take?"),
]


@pytest.mark.parametrize(("fact", "correction", "query"), CHANGES)
def test_a_fact_never_comes_without_its_correction(busy_person, fact, correction, query):
    mover = busy_person(session("old", 9, fact, "Noted."), session("new", 58, correction, "Noted."))
    recalled = mover.recalled(query)
    assert recalled.index(fact) < recalled.index(correction)
    for limit in {"top_k": 1}, {"top_k": 2}, {"top_k": 3}, {"budget": 70}, {"budget": 120}:
        recalled = mover.recalled(query, **limit)
        assert correction in recalled or fact not in recalled
    assert {fact, correction} <= {hit.text for hit in mover.search(query, top_k=5)}


def test_a_correction_of_a_correction_comes_too(busy_person):
    homes = "I live in Berlin.", "We moved to Hamburg.", "We've moved again, it's Munich now."
    mover = busy_person(*(session(f"home{n}", 30 * n + 1, text) for n, text in enumerate(homes)))
    assert mover.recalled("Where do I live?", top_k=3) == list(homes)
    assert mover.recalled("Where do I live?", top_k=1) == [homes[-1]]


def test_a_slip_that_is_put_right_at_once_comes_with_its_correction(busy_person):
    said = "The locker code is 4471.", "I'll remember that.", "Sorry, I meant 4417."
    assert said[2] in busy_person(session("s", 9, *said)).recalled("locker code?", top_k=2)
