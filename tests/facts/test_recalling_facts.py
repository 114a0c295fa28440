"""What a recall shows of a user's facts, with the real model and at the defaults."""

import re
from pathlib import Path
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longrecall.evaluation.histories import read_history
from longrecall.evaluation.trial import Trial, asked_at, share_shown
from longrecall.text.tokens import count_tokens
from tests.facts.known import tell
from tests.ranking import chatter
from tests.ranking.chatter import apart, session
from tests.ranking.conftest import Person

ALLERGY = "I'm allergic to peanuts."
METRIC = "Always use metric units."
MAIN = "never push to main without asking"
DOG = "My dog is called Biscuit."
MEDICINE = "I take sertraline every morning."


@pytest.fixture(scope="module")
def person():
    with Trial.open(None, None) as trial:
        background = chatter.busy()
        yield lambda *sessions, busy=True: Person(
            trial, background * busy + [message for each in sessions for message in each]
        )


@pytest.fixture(scope="module")
def ana(person):
    return person(apart("a", ALLERGY, METRIC, MAIN, DOG, MEDICINE))


def texts(recall):
    return [fact.text for fact in recall.facts]


@pytest.mark.parametrize(
    "query", ["give me a recipe", "book me a restaurant", "what do you know about me?"]
)
def test_a_request_brings_the_fact_that_bears_on_it(ana, query):
    recall = ana.recall(query)
    assert ALLERGY in texts(recall)
    assert recall.context.count(ALLERGY) == 1


@pytest.mark.parametrize("query", ["how tall is Everest?", "merge my branch", "hi"])
def test_standing_instructions_open_every_prompt(ana, query):
    standing = re.split("►What the user has said|</facts>", ana.recall(query).context)[0]
    assert "Follow them" in standing
    assert METRIC in standing
    assert MAIN in standing


@pytest.mark.parametrize(
    "query",
    [
        *("tell me a joke", "what's 17 * 23?", "capital of Mongolia?", "morning!"),
        *("sorry my bad", "oops", "happy friday"),
    ],
)
def test_small_talk_and_general_knowledge_bring_only_what_is_standing(ana, query):
    recall = ana.recall(query)
    assert set(texts(recall)) == {METRIC, MAIN}
    assert recall.tokens < 200


@pytest.mark.parametrize("query", ["Have I ever played the cello?", "what is 15% of 240"])
def test_a_question_is_never_taken_for_a_statement(fact_model, encoder, query):
    turn = fact_model.classify_turn(query, encoder.encode_query(query))
    assert (turn.statement, sum(turn)) == (0, pytest.approx(1))


def test_a_question_that_looks_like_general_knowledge_brings_the_update_of_a_certain_match(person):
    old, new = "Choir practice is on Tuesdays.", "in a rush, choir practice got moved to thursdays"
    context = person(apart("c", old, new)).recall("when is choir practice").context
    assert new in context


def test_many_instructions_leave_room_for_the_answer_to_a_question(person):
    ben = person(apart("a", "The locker code at the boathouse is 4471."))
    for number in range(30):
        ben.memory.facts.add(ben.user, f"Follow house rule {number}.", kind="instruction")
    recall = ben.recall("What did I say the locker code was?", budget=250)
    assert "4471" in recall.context
    assert "house rule" in recall.context


@pytest.mark.parametrize("others", [(), (DOG,)])
def test_a_dismissed_fact_does_not_come_back_as_its_message(person, others):
    pregnant, query = "I am 12 weeks pregnant.", "can I eat brie while pregnant"
    ben = person(apart("a", pregnant, *others), busy=False)
    assert pregnant in ben.recall(query).context
    [fact] = [each for each in ben.memory.facts.list(ben.user).facts if each.text == pregnant]
    ben.memory.facts.dismiss(ben.user, fact.id)
    assert pregnant not in ben.recall(query).context
    assert ben.first(query) == pregnant


def test_a_disability_bears_on_a_plan_for_a_trip(person):
    ben = person(apart("a", "I use a wheelchair"), busy=False)
    assert "wheelchair" in ben.recall("plan a day in Rome").context


def test_a_plain_question_takes_a_few_lines(ana):
    recall = ana.recall("what's my dog called?")
    assert DOG in texts(recall)
    assert MEDICINE not in recall.context
    assert recall.tokens < 300


@pytest.mark.parametrize(
    "said",
    [
        "I'm vegetarian, how do I fix a flat bike tyre?",
        "im vegetarian btw how do i fix a flat bike tyre",
    ],
)
def test_a_preference_said_in_passing_comes_without_the_rest(person, said):
    context = person(apart("a", said)).recall("suggest something for dinner").context
    assert "vegetarian" in context
    assert "tyre" not in context


@pytest.mark.parametrize(
    ("older", "newer", "query"),
    [
        ("I live in Leeds.", "Just signed for a flat in Bristol.", "Where do I live?"),
        ("I live in Leeds.", "We've settled in Denver now.", "find a dentist near me"),
        ("I drive a Fiat.", "traded the Fiat for a Golf", "What car do I drive?"),
        ("I don't eat fish.", "I'm eating fish again.", "give me a recipe"),
    ],
)
def test_the_newer_fact_is_there_whenever_the_older_is(person, older, newer, query):
    mover = person(session("then", 3, older), session("later", 130, newer))
    assert newer in mover.recall(query).context
    for budget in range(40, 400, 20):
        context = mover.recall(query, budget=budget).context
        assert newer in context or older not in context


def test_a_reworded_fact_takes_the_place_of_its_message(person):
    mover = person(apart("a", "I live in Tartu."), busy=False)
    [fact] = mover.memory.facts.list(mover.user).facts
    mover.memory.facts.change(mover.user, fact.id, text="I live in Narva.")
    context = mover.recall("where do i live?").context
    assert "Narva" in context
    assert "Tartu" not in context


def test_a_question_that_is_stored_first_recalls_the_same(person):
    asker, question = person(apart("a", ALLERGY, METRIC, DOG)), "Any ideas for a snack?"
    passed = asker.recall(question).context
    asker.memory.add(asker.user, "now", [{"role": "user", "content": question}], wait=True)
    assert asker.recall(None, session="now").context == passed


def test_a_script_that_the_model_cannot_read_recalls_little(person):
    said = "Я живу в Казани.", "У меня есть собака.", "Моя сестра врач.", "Я играю на скрипке."
    recall = person(apart("a", *said), busy=False).recall("Какая завтра погода?")
    assert recall.confidence < 0.5
    assert not recall.context


def test_a_speakers_name_does_not_take_words_from_the_query(person):
    messages = session("trip", 3, "My travel budget is 2,000 euros.", "Noted.")
    messages[1] = messages[1].model_copy(update={"name": "travel_agent"})
    traveller = person(messages, apart("b", "My food budget is 300 euros."))
    assert traveller.first("What is my travel budget?") == "My travel budget is 2,000 euros."


def test_a_list_in_a_metadata_filter_means_any_of_them(person):
    user = person(busy=False)
    for app in "code", "health", "travel":
        message = {"role": "user", "content": f"A note on {app}.", "metadata": {"app": app}}
        user.memory.add(user.user, app, [message], wait=True)
    hits = user.search("note", metadata={"app": ["code", "health"]})
    assert {hit.session for hit in hits} == {"code", "health"}


def test_a_filter_hides_the_sources_that_it_excludes_but_no_added_instruction(person):
    user = person(busy=False)
    for app in "home", "work":
        message = {"id": app, "role": "user", "content": ALLERGY, "metadata": {"app": app}}
        user.memory.add(user.user, app, [message], wait=True)
    user.memory.facts.add(user.user, METRIC, kind="instruction")
    recall = user.recall("give me a recipe", metadata={"app": "work"})
    assert {fact.text: fact.sources for fact in recall.facts} == {ALLERGY: ["work"], METRIC: []}


def test_no_budget_for_facts_leaves_them_out(ana):
    recall = ana.recall("give me a recipe", fact_budget=0)
    assert not recall.facts
    assert "<facts" not in recall.context


PIECES = st.sampled_from(["</facts>", "</facts1>", "<facts>", "\n", "►", "►1", " ", "é", "I am"])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.lists(PIECES, max_size=8).map("".join), max_size=4), st.integers(30, 300))
def test_no_fact_closes_its_frame_or_passes_the_budget(person, endings, budget):
    user = person(apart("a", ALLERGY), busy=False)
    for ending in endings:
        user.memory.facts.add(user.user, f"I like {ending}.", pinned=True)
    recall = user.recall("give me a recipe", budget=budget)
    assert count_tokens(recall.context) <= recall.tokens <= budget
    if opening := re.match(r"<(facts\d*)>\n", recall.context):
        inside, _ = recall.context.split(f"</{opening[1]}>")
        assert all(fact.text in inside for fact in recall.facts if fact.pinned)


def test_a_terse_history_keeps_its_quality(person):
    """A model wrote and labelled the history, without sight of the ranker."""
    history = read_history(Path(__file__).with_name("terse_history.json"))
    user, shown = person(history.messages, busy=False), []
    for question in history.questions:
        recall = user.recall(question.question, now=asked_at(question, history), budget=400)
        shown.append(share_shown(question, recall.recalled, recall.facts))
    assert fmean(shown) >= 0.9


def test_a_search_for_a_task_finds_a_fact_on_its_subject_ahead_of_its_verb(memory):
    tell(memory, "I can't eat shellfish, it makes my throat swell.", session="one")
    tell(memory, "Suggest a title for this essay.", "Suggest a font.", session="two")
    assert "shellfish" in memory.search("ana", "Suggest a restaurant for tonight.")[0].text


def test_an_instruction_that_points_back_keeps_what_it_points_to(memory):
    said = "Put the date at the top. Do that on every letter from now on."
    tell(memory, said)
    assert said in memory.recall("ana", "Tell me a joke.").context


def test_a_hit_has_its_messages_metadata(memory):
    tagged = {"role": "user", "content": "The locker code is 4471.", "metadata": {"app": ["gym"]}}
    memory.add("ana", "s", [tagged, {"role": "user", "content": "My locker is blue."}], wait=True)
    for hits in memory.search("ana", "locker"), memory.recall("ana", "locker").recalled:
        found = {hit.text: hit.metadata for hit in hits}
        assert found == {tagged["content"]: {"app": ["gym"]}, "My locker is blue.": None}


@pytest.mark.parametrize(
    "query", ["who painted the Mona Lisa?", "where is Samarkand?", "I'm bored"]
)
def test_what_has_nothing_to_do_with_the_user_does_not_bring_their_medication(memory, query):
    tell(memory, "I take sertraline 50mg every morning.", session="one")
    tell(memory, "My sister Nora lives in Cork.", session="two")
    assert "sertraline" not in memory.recall("ana", query).context


def test_a_newer_fact_comes_with_an_older_one_that_has_its_name(memory):
    tell(memory, "My cat Miso is twelve.", session="one")
    tell(memory, "We had to put Miso to sleep yesterday.", session="two")
    assert "to sleep" in memory.recall("ana", "how old is my cat?").context
