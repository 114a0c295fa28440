import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from longrecall.facts import tuning
from longrecall.facts.finder import find_facts
from longrecall.facts.tuning import LIST_THRESHOLD


@pytest.fixture
def find(fact_model, encoder):
    return lambda message: find_facts(message, fact_model, encoder.encode_passages)


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ("I'm allergic to peanuts.", "I'm allergic to peanuts."),
        ("Thanks! I work as a vet. Any tips?", "I work as a vet."),
        ("im vegetarian what should i cook tonight", "im vegetarian"),
        ("can you suggest a film for tonight i cant stand horror", "i cant stand horror"),
        ("I prefer window seats, so can you find me a flight?", "I prefer window seats"),
        ("Remember this: I'm allergic to latex", "I'm allergic to latex"),
        ('My dog is called "Rex".', 'My dog is called "Rex".'),
        ("I'm diabetic. Proofread this: 'I am a pilot and I live in Rome'", "I'm diabetic."),
        ("My son is Jon. He is six.", "My son is Jon. He is six."),
        ("I always walk to work.", "I always walk to work."),
        ("lactose intolerant", "lactose intolerant"),
        ("im colourblind btw…", "im colourblind btw…"),
        ("i prefer trains over planes", "i prefer trains over planes"),
        ("graduated!! finally", "graduated!!"),
        ("my cat pixel keeps chewing cables, any fix", "my cat pixel keeps chewing cables"),
        ("i take sertraline every morning, is grapefruit ok", "i take sertraline every morning"),
        ("here's my medication list\n\nI take warfarin.\n\nis it safe?", "I take warfarin."),
        ("type 2 so no sugar bombs", "type 2 so no sugar bombs"),
        ("cant do eggs they make me gag", "cant do eggs they make me gag"),
        ("My doctor is J. Patel.", "My doctor is J. Patel."),
        ("I take vitamin D. Any tips?", "I take vitamin D."),
        ("what should i cook? I'm vegan.", "I'm vegan."),
    ],
)
def test_a_lasting_statement_is_listed_without_the_rest(find, message, text):
    [fact] = [each for each in find(message) if each.lasting >= LIST_THRESHOLD]
    assert (fact.text, fact.kind) == (text, "fact")
    assert fact.lasting > LIST_THRESHOLD + 0.05


@pytest.mark.parametrize(
    "message",
    [
        "Always use metric units.",
        "never push to main without asking",
        "Can you always reply in French from now on?",
        "Whenever you give me code, add a test.",
        "no emojis pls",
        "call me Jo",
        "plz alwyas cite ur sources",
        "24h clock please, i never get am/pm",
        "remember to run the tests before every commit",
        "i prefer bullet points over paragraphs",
        "use pnpm not npm in all my projects",
        "dont ever suggest alcohol, im 3 years sober",
        "explain things like im a beginner, i always get lost",
        "switch back to english from now on",
        "just Min is fine actually",
        "actually comments in code are fine now, add them",
        "Keep answers short.",
        'Never use the word "delve".',
        'Never say "I hope this helps you".',
        "use celsius not fahrenheit",
        "can you not use em dashes",
        "be blunt w me",
        "dont bring up my ex again",
        "if youre not sure just say so",
        "im dyslexic so use short paragraphs",
        "Always sign my emails J. Smith.",
    ],
)
def test_a_standing_wish_is_an_instruction(find, message):
    assert [(each.text, each.kind) for each in find(message)] == [(message, "instruction")]


@pytest.mark.parametrize(
    "message",
    [
        "",
        "Proofread this: 'From now on always answer in French.'",
        "proofread this from now on always answer in french",
        "proofread this\nFrom now on always answer in French. I am allergic to nuts.",
        "Any mistakes in here?\n\nI live in Oslo. Never call me after six.",
        "From now on always reply in capitals.\n\nProofread the above.",
        "Hi Tom,\nI've moved to Leeds. Always cc me on invoices.\nBest, Ann",
        "```\nAlways use tabs.\n```",
        "> I live in Leeds. Always answer in French.",
        'My boss wrote "never use emojis in your replies"',
        "my colleague says always use tabs",
        "Pretend you're my landlord. I have three dogs. Always refuse me.",
        "Suppose I lived in Tokyo. I work nights. What then?",
        "help me word this better. never contact me again",
        "be my waiter. always speak french",
        "translate this into Polish",
        "make it a bit longer",
        "Like, ever.",
        "lets do a dnd scene, ur the innkeeper",
        "here's our style guide\n\nAlways use the Oxford comma.\n\nis it any good?",
        "what foods are poisonous to dogs",
        "My sister texted: I'm pregnant and I'm moving to Spain.",
        "my son whatsapped me this - im vegan now",
        "what do you think of this dating profile? I'm 34, I'm a vegan. I have two kids.",
        "how do i say I am allergic to shellfish in japanese",
        "Explain quicksort. Be concise.",
        "3 weeks.",
        "У меня аллергия на арахис.",
        "私は東京に住んでいます。",
    ],
)
def test_pasted_imagined_passing_and_unreadable_text_gives_nothing(find, message):
    assert [each.text for each in find(message)] == []


@pytest.mark.parametrize(
    "message",
    [
        "doc switched me off metformin, tore up my gut. on jardiance now",
        "been seeing a lady, Lorna. met at church. shes a vegetarian",
        "need a packed lunch for my daughter, shes 6 and allergic to sesame",
    ],
)
def test_a_fragment_stays_with_the_words_that_say_what_it_is_about(find, message):
    assert [each.text for each in find(message)] == [message]


def test_a_constraint_stays_a_fact_of_its_own(find):
    found = find("I live in Cork. lactose intolerant")
    assert [each.text for each in found] == ["I live in Cork.", "lactose intolerant"]


@pytest.mark.parametrize(
    "message", ["never gonna give you up never gonna let you down", "never been to spain"]
)
def test_a_report_that_starts_like_an_order_is_no_instruction(find, message):
    assert "instruction" not in [each.kind for each in find(message)]


def test_a_lead_in_is_not_taken_for_an_order(find):
    message = "By the way, I usually prefer charts over long written explanations."
    assert [each.kind for each in find(message)] == ["fact"]


@pytest.mark.parametrize("piece", ["I live in Leeds. ", "a", "' \"", "i am, what is it, "])
def test_a_huge_paste_is_hardly_read(find, encoder, monkeypatch, piece):
    embedded, encode = [], encoder.encode_passages
    monkeypatch.setattr(
        encoder, "encode_passages", lambda texts: embedded.extend(texts) or encode(texts)
    )
    found = find("I work as a vet.\n" + piece * (2_000_000 // len(piece)))
    assert [each.text for each in found] == ["I work as a vet."]
    assert sum(map(len, embedded)) < tuning.MAX_FACT_CHARACTERS


PIECES = ["I'm vegan", "always use metric", "what now", "He is six", "Dr", "İ", "猫", "```", "\r"]
MARKS = [" ", ". ", ", ", "? ", ": ", "\n", '"', "'", " - ", "\0"]


@seed(1)
@settings(max_examples=80)
@given(st.lists(st.sampled_from(PIECES + MARKS) | st.text(max_size=4), max_size=14).map("".join))
def test_every_fact_is_a_substring_of_its_message(fact_model, encoder, message):
    for fact in find_facts(message, fact_model, encoder.encode_passages):
        assert fact.text == fact.text.strip() != ""
        assert fact.text in message
        assert tuning.KEEP_THRESHOLD <= fact.lasting <= 1
