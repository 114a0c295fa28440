"""Follow-ups, short answers, remarks and small talk, through the real memory."""

import pytest

from tests.ranking.chatter import apart, session

PURCHASES = {
    "espresso machine": "I bought a Gaggia espresso machine for 449 euros.",
    "tent": "The new tent cost me $210.",
    "laptop": "I paid 1,300 for the laptop.",
    "winter tyres": "Winter tyres came to £380 with fitting.",
}


@pytest.mark.parametrize("thing", PURCHASES)
def test_a_follow_up_borrows_its_subject_from_the_recent_turns(busy_person, thing):
    talk = f"I've been thinking about my {thing} a lot.", f"Are you happy with the {thing}?"
    buyer = busy_person(apart("p", *PURCHASES.values()), session("now", 140, *talk))
    for query in "and how much was it?", "What did that cost?", "how much did I pay for it":
        assert buyer.recalled(query, session="now", top_k=1) == [PURCHASES[thing]]


@pytest.mark.parametrize("query", ["yes please", "continue", "Tell me more."])
def test_a_go_ahead_recalls_for_the_subject_under_way(busy_person, query):
    talk = "I want to go camping.", "Shall I look up what you told me of your tent?"
    buyer = busy_person(apart("p", *PURCHASES.values()), session("now", 140, *talk))
    assert buyer.recalled(query, session="now", top_k=1) == [PURCHASES["tent"]]


def test_a_new_subject_borrows_nothing(busy_person):
    talk = "My espresso machine leaks.", "Check the espresso machine's gasket."
    buyer = busy_person(apart("p", *PURCHASES.values()), session("now", 140, *talk))
    for query in "How much was the tent?", "And how much was that tent?":
        assert buyer.recalled(query, session="now", top_k=1) == [PURCHASES["tent"]]


COLOURS = "Three would suit that wall: 1. sage green, 2. warm terracotta, 3. slate blue."
ESSAY = " ".join(
    f"Option {n}: {colour} is a wall colour that changes with the light through the day, so try a "
    "large patch and look at it in the morning and at dusk. It goes well with oak and brass, hides "
    "small marks, and needs two coats over a primer. Matt paint looks softer than satin, but satin "
    "is easier to wipe clean, which matters in a hallway that is used by children and by dogs."
    for n, colour in enumerate(["sage", "terracotta", "slate", "ochre", "chalk", "plum"], 1)
)


@pytest.mark.parametrize("answer", ["The second one.", "Let's go with number 2", "2", "the last"])
@pytest.mark.parametrize("offer", [COLOURS, ESSAY], ids=["list", "essay"])
def test_a_short_answer_comes_with_what_it_answers(busy_person, offer, answer):
    talk = "What should I paint the hallway?", offer, answer, "Good choice."
    painter = busy_person(session("paint", 9, *talk))
    for query in "Which colour did I choose?", "What wall color did we pick for the hallway?":
        ids = [hit.id for hit in painter.recall(query, budget=600).recalled]
        assert {"paint-1", "paint-2"} <= set(ids)


def test_the_assistants_words_are_found_when_they_are_asked_for(busy_person):
    talk = "I need a novel for the flight, I like mysteries.", "Try The Moonstone, a fine mystery."
    reader = busy_person(session("books", 9, *talk))
    for query in "What novel did you recommend?", "Which mystery was your suggestion?":
        assert reader.first(query) == talk[1]
    assert reader.first("What kind of novels do I like?") == talk[0]


def test_a_long_answer_that_is_asked_for_comes_with_its_other_half(busy_person):
    answer = (
        "To bleed a radiator, switch the heating off and let the radiator cool. Hold a cloth under "
        "the bleed valve at the top of the radiator, and turn the radiator key a quarter turn. Air "
        "hisses out of the radiator first, and once water follows you can close the valve again. "
        "Afterwards go to the cupboard and look at the dial. If the needle has dropped, open the "
        "two taps on the silver hose until it climbs back, and shut both firmly. It should settle "
        "at 1.2 bar when everything is cold, and anything over 2.5 means that you have added too "
        "much and must let some out. A dial that keeps falling over a week points to a leak."
    )
    rooms = "hall", "kitchen", "attic", "study", "cellar", "porch", "garage", "bathroom"
    others = [text for room in rooms for text in (room, f"The {room} could take a radiator.")]
    plumber = busy_person(session("r", 30, "It stays cold.", answer), session("o", 40, *others))
    assert answer in plumber.recalled("what did you tell me about bleeding radiators?", budget=250)


def test_a_named_speakers_words_come_first(person):
    said = "I adopted a dog called Rex.", "Lovely! I adopted a dog called Bo."
    friends = person(session("s", 1, *said, names=("Zoë O'Neil", "will")))
    assert friends.first("What is zoe's dog called?") == said[0]
    assert friends.first("Which dog did Will adopt?") == said[1]


@pytest.mark.parametrize(
    ("fact", "remark"),
    [
        ("I have a severe peanut allergy.", "I'm buying cashews and almonds for the party."),
        ("My knee surgery is still healing.", "I hurt my leg again on the stairs."),
        ("I'm terrified of flying.", "We just booked plane tickets to Japan."),
    ],
)
def test_a_remark_recalls_by_meaning(busy_person, fact, remark):
    assert fact in busy_person(apart("f", fact)).recalled(remark, budget=500)


@pytest.fixture(scope="module")
def returner(busy_person):
    steps = [f"Step {n} of the shelf is done." for n in range(1, 21)]
    return busy_person(session("last", 140, *steps, "I'll sand it next.", "Use fine paper."))


@pytest.mark.parametrize(
    "query",
    [
        "where were we?",
        "Hi! Where did we leave off?",
        "Let's pick up where we left off.",
        "What were we talking about last time?",
        "ok, so where were we",
    ],
)
def test_resuming_recalls_the_end_of_the_previous_session(returner, query):
    returner.memory.add(returner.user, "new", [{"role": "user", "content": query}])
    recall = returner.memory.recall(returner.user, session="new")
    assert {hit.session for hit in recall.recalled} == {"last"}
    assert [hit.text for hit in recall.recalled[-2:]] == ["I'll sand it next.", "Use fine paper."]
    assert recall.confidence > 0.5


@pytest.mark.parametrize(
    "query", ["thanks!", "Thank you so much", "ok cool", "👍", "Hello", "谢谢"]
)
def test_a_pleasantry_recalls_nothing(returner, query):
    recall = returner.recall(query, session="last")
    assert (recall.context, recall.confidence) == ("", 0)


@pytest.mark.parametrize(
    "query",
    [
        "What is the capital of Mongolia?",
        "How do black holes evaporate?",
        "What is my blood type?",
        "Who won the 1998 World Cup?",
        "What did I say about my submarine?",
        "kubernetes ingress",
        "Photosynthesis is how algae make sugar.",
    ],
)
def test_a_subject_never_discussed_recalls_little_and_says_so(returner, person, query):
    for someone in returner, person(apart("f", "I play the cello.", "My cat is Tom.", "It rains.")):
        recall = someone.recall(query)
        assert recall.confidence < 0.5
        assert recall.tokens < 300


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("What is my pet called?", 0),
        ("Which foods must I avoid?", 1),
        ("What's my job?", 2),
        ("nurse", 2),
    ],
)
def test_three_messages_are_enough(person, query, wanted):
    facts = "My cat's name is Tom.", "I'm allergic to shellfish.", "I work as a nurse."
    newcomer = person(apart("f", *facts))
    assert newcomer.first(query) == facts[wanted]
    assert facts[wanted] in newcomer.recalled(query)


@pytest.mark.parametrize("copies", [1, 5, 60])
def test_the_answer_is_recalled_and_not_copies_of_the_question(busy_person, copies):
    question, fact = "What is the wifi password?", "The router's passphrase is otter-42."
    asides = [(f"I counted {n} swallows today.", f"Fancy {n} of them!") for n in range(copies)]
    asked = [text for aside in asides for text in (question, "I don't know the password.", *aside)]
    asker = busy_person(apart("f", fact), session("asked", 20, *asked))
    recalled = asker.recalled(question, budget=300)
    assert fact in recalled
    assert recalled.count(question) <= 1
    assert fact in [hit.text for hit in asker.search(question)]


def test_the_reply_to_the_same_question_is_recalled(busy_person):
    asker = busy_person(session("asked", 20, "Which gate does my flight leave from?", "It's B14."))
    recall = asker.recall("Which gate does my flight leave from?", budget=200)
    assert "It's B14." in recall.context
    assert recall.confidence > 0.5


def test_a_repeat_is_recalled_once_and_an_opposite_is_no_repeat(person):
    said = "I like jazz.", "I really like jazz!", "i like jazz", "I do not like jazz."
    assert person(apart("f", *said)).recalled("Do I like jazz?") == list(said[2:])


@pytest.mark.parametrize(
    "said",
    [
        ("I write C++.", "I write C#."),
        ("I write for A.", "I write for B."),
        ("Write $5", "Write €5"),
    ],
)
def test_a_single_sign_tells_two_messages_apart(person, said):
    assert person(apart("f", *said)).recalled("What do I write?") == list(said)


@pytest.mark.parametrize("query", ["dentist Lisbon", "What did I ask about a dentist in Lisbon?"])
def test_a_stored_question_can_be_what_is_looked_for(busy_person, query):
    asked = "Is there a dentist in Lisbon?"
    assert asked in busy_person(apart("q", asked)).recalled(query, top_k=2)


def test_the_signals_shares_add_up_to_the_score(returner):
    hits = returner.search("When did I sand the shelf?", explain=True)
    assert [sum(hit.explain.values()) for hit in hits] == pytest.approx([h.score for h in hits])
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
