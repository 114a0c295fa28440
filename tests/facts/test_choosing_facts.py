import numpy as np
import pytest

from longrecall.facts.choice import choose_facts, score_facts
from longrecall.facts.columns import FactColumns, describe

ALLERGY = "I'm allergic to peanuts."
METRIC = "Always use metric units."
OTHERS = [
    pattern.format(word)
    for pattern, words in {
        "My cousin plays the {}.": "oboe tuba harp flute drums banjo viola organ sitar lute",
        "I once worked as a {}.": "clerk porter tutor welder guard tailor miner roofer coder vet",
        "Our team uses {}.": "Jira Slack Kafka Redis Figma Git Helm Nginx Scala Excel",
        "I have visited {}.": "Peru Laos Chad Fiji Cuba Iran Mali Oman Togo Malta",
        "I collect {}.": "stamps coins fossils vinyl comics shells badges clocks dolls keys",
        "My niece studies {}.": "law art maths music Latin physics drama history Greek botany",
        "I own a blue {}.": "coat scarf sofa lamp rug desk tent kayak hat bike",
        "I enjoy watching {}.": "golf darts rugby polo judo chess tennis hockey boxing rowing",
        "My uncle keeps {}.": "geese sheep pigs mice newts doves ferrets llamas koi snails",
        "I bank some money for {}.": "tax rent fees bills gifts fuel repairs shoes trips tools",
    }.items()
    for word in words.split()
]


@pytest.fixture(scope="module")
def choose(fact_model, encoder):
    vectors = {}

    def choose(query, texts, *, instructions=(), pinned=(), hidden=(), budget=500):
        for text in set(texts) - vectors.keys():
            vectors[text] = encoder.encode_passages([text])[0]
        facts = FactColumns.build(
            fact_model,
            describe(fact_model, texts, [vectors[text] for text in texts]),
            lasting=[0.95] * len(texts),
            instruction=[text in instructions for text in texts],
            pinned=[text in pinned for text in texts],
        )
        admitted = np.array([text not in hidden for text in texts], bool)
        vector = encoder.encode_query(query)
        scores = score_facts(query, vector, facts, fact_model).total
        turn = fact_model.classify_turn(query, vector)
        admitted = np.ones(len(facts), bool) if admitted is None else admitted
        groups = choose_facts(scores, facts, turn, budget=budget, admitted=admitted)
        return [[texts[row] for row in group] for group in groups]

    return choose


@pytest.mark.parametrize("others", [[], OTHERS], ids=["alone", "among a hundred"])
@pytest.mark.parametrize("query", ["give me a recipe", "book me a restaurant"])
def test_an_allergy_comes_with_a_request_for_food(choose, query, others):
    assert [ALLERGY] in choose(query, [ALLERGY, *others])[:3]


def test_a_condition_comes_with_a_request_on_another_subject_that_it_bears_on(choose):
    epilepsy = "epileptic so no flashing stuff"
    assert [epilepsy] in choose("recommend a video game", [epilepsy, *OTHERS])


@pytest.mark.parametrize("others", [[], OTHERS], ids=["alone", "among a hundred"])
def test_asking_what_is_known_covers_every_subject(choose, others):
    assert [ALLERGY] in choose("what do you know about me?", [ALLERGY, *others])[:20]


@pytest.mark.parametrize("query", ["tell me a joke", "what's 17 * 23?"])
def test_small_talk_gets_only_pinned_facts_and_instructions(choose, query):
    name = "My name is Ida."
    groups = choose(query, [ALLERGY, *OTHERS, METRIC, name], instructions=[METRIC], pinned=[name])
    assert groups == [[name], [METRIC]]


def test_a_plain_question_gets_a_few_lines(choose):
    dog = "My dog is called Rex."
    groups = choose("what's my dog called?", [*OTHERS, dog, ALLERGY])
    assert groups[0] == [dog]
    assert len(groups) <= 5


@pytest.mark.parametrize(
    ("query", "texts"),
    [
        ("do I live in Leeds?", ["I live in Leeds", "signed for a flat in Bristol"]),
        ("do I live in Leeds?", ["I live in Leeds", "settled in Denver"]),
        ("do I live in Leeds?", ["I live in Leeds", "I live in Rome"]),
        ("what do I drive?", ["I drive a Fiat", "traded the Fiat for a Golf"]),
        ("am I vegetarian?", ["I'm vegetarian", "eating fish again"]),
        ("am I pregnant?", ["I'm pregnant with my first.", "baby arrived on tuesday!"]),
        ("what do I drive?", ["I drive a Honda Civic.", "traded it in for a rav4"]),
        ("do I have a licence?", ["I don't have a driving licence.", "passed my test!!"]),
        ("how many kids do I have?", ["I have two kids.", "number three was born in may"]),
        ("am I in a band?", ["I play guitar in a band.", "the band split"]),
    ],
)
def test_an_older_fact_never_comes_without_the_newer(choose, query, texts):
    old, new = texts
    groups = choose(query, [old, "I play the oboe.", new, "Our team uses Jira."])
    assert [group for group in groups if old in group] == [[old, new]]


def test_a_repeat_is_shown_once_in_its_newest_wording(choose):
    again = "i am allergic to peanuts"
    assert choose("give me a recipe", [ALLERGY, ALLERGY, again]) == [[again]]


def test_many_copies_do_not_crowd_out_another_fact(choose):
    texts = [ALLERGY, *["I love cooking curry."] * 60]
    assert set().union(*choose("give me a recipe", texts)) == set(texts)


def test_a_similar_fact_is_not_a_repeat(choose):
    texts = [ALLERGY, "I'm allergic to walnuts."]
    assert {text for group in choose("give me a recipe", texts) for text in group} == set(texts)


def test_a_filtered_fact_neither_appears_nor_hides_another(choose):
    texts = ["I live in Leeds", "i live in leeds!", "settled in Denver", METRIC]
    groups = choose("where is my home?", texts, pinned=[METRIC], hidden=texts[1:])
    assert groups == [["I live in Leeds"]]


def test_instructions_that_do_not_fit_give_way_to_facts(choose):
    oven = "Always give oven temperatures with recipes."
    rules = ["Never use semicolons in JavaScript.", oven, "Always name the judge in legal cases."]
    groups = choose("give me a recipe", [*rules, ALLERGY], instructions=rules, budget=40)
    assert groups[:2] == [[oven], [ALLERGY]]
    assert len(groups) == 4


def test_text_that_the_model_cannot_read_needs_a_shared_word(choose):
    texts = ["Я живу в Казани.", "У меня есть собака.", "私は医者です。", "我喜欢喝茶。", ALLERGY]
    assert choose("Какая завтра погода?", texts) == []
    assert choose("give me a recipe", texts) == [[ALLERGY]]
    assert choose("Чем кормить собаку?", texts) == [["У меня есть собака."]]


def test_a_user_without_facts_gets_none(choose):
    assert choose("give me a recipe", []) == []
