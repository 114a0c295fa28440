import json

import pytest

from longrecall import Client
from longrecall.errors import Forbidden, InvalidInput, Unavailable
from longrecall.text.english.subjects import subjects_in
from tests.made_up import files_holding, ids, said

CALL = {"name": "remind", "arguments": json.dumps({"text": "Take\nsertraline"})}
ON_IT = {
    "health": [
        said("I take sertraline every morning.", "said", longrecall_title="Sertraline and sleep"),
        said("Zoloft can disturb your sleep at first.", "brand", "assistant"),
        said("is sertralene ok with wine", "misspelt", superseded=True),
        said("Alcohol and SERTRALINE do not", "half", "assistant", interrupted=True),
    ],
    "reminders": [
        said(None, "call", "assistant", tool_calls=[{"id": "c", "function": CALL}]),
        said("Set: sertraline50mg", "result", "tool", tool_call_id="c"),
        said("The user is on sertraline.", "rule", "system"),
        said("Did you collect the Zoloft?", "later", "assistant"),
        said("Receipt attached.", "tagged", metadata={"item": "sertraline"}),
    ],
}
OTHER = [
    said("My sister Priya lives in Leeds.", "sister"),
    said("How do I bake rye bread?", "bread"),
    said("Use a sourdough starter, and certainly a hot oven.", "oven", "assistant"),
    said("I take the bus every morning.", "bus"),
    said("I take ibuprofen for my knee.", "knee"),
]


def test_forgetting_a_subject_takes_every_echo_and_nothing_else(server, memory, any_database):
    for session, messages in (ON_IT | {"other": OTHER}).items():
        memory.add("ana", session, messages, wait=True)
    memory.add("ana", "health", [said("What is the capital of Peru?", "peru")], wait=True)
    memory.add("ben", "s", [said("Hello", "said")])
    memory.facts.add("ana", "Takes 50 mg of sertraline.", pinned=True)
    memory.recall("ana", session="health", strategy="summary", recent=1)
    before = list(memory.export("ana"))

    with Client(server.url, memory.keys.create("ana", read_only=True).secret) as reader:
        found = reader.mentions("ana", "everything about my sertraline")
        with pytest.raises(Forbidden):
            reader.forget("ana", found.ids)
    assert list(memory.export("ana")) == before
    texts = {hit.name or hit.id: hit.text for hit in found.matches}
    assert set(texts) == {"title", *(m["id"] for each in ON_IT.values() for m in each)}
    assert "sertraline" in texts["call"]
    assert {fact.origin for fact in found.facts} == {"said", "added"}

    with Client(server.url, server.key) as client:
        assert client.forget("ana", [*found.ids, "unknown"]) == len(found.ids)
        assert client.forget("ana", found.ids) == 0
    assert ids(memory.export("ana")) == ["sister", "bread", "oven", "bus", "knee", "peru"]
    assert ids(memory.export("ben")) == ["said"]
    memory.close()
    for word in "ertraline", "Zoloft":
        assert files_holding(memory.settings.data, word) == []


def test_only_what_is_named_is_erased_and_a_bad_list_erases_nothing(memory):
    memory.add("ana", "s", OTHER, wait=True)
    found = memory.mentions("ana", "Priya")
    with pytest.raises(InvalidInput):
        memory.forget("ana", ["sister", "a/b"])
    with pytest.raises(InvalidInput, match="over 10 subjects"):
        memory.mentions("ana", "Priya, " * 11 + "Tom")
    assert memory.forget("ana", ids(found.facts)) == 1
    assert len(list(memory.export("ana"))) == len(OTHER)
    assert "Priya" not in str(memory.facts.list("ana"))


def test_a_forgotten_thing_may_be_told_again(memory):
    memory.add("ana", "s", OTHER[:1], wait=True)
    memory.forget("ana", memory.mentions("ana", "Priya").ids)
    memory.add("ana", "t", [said(OTHER[0]["content"])], wait=True)
    assert "Priya" in str(memory.facts.list("ana"))


def test_a_subject_is_found_however_it_is_worded(memory):
    assert memory.mentions("ana", "Priya").ids == []
    texts = {
        "dog": "my dog Biscuit snores",
        "name": "Biscuit has been sick again",
        "allergy": "I'm allergic to latex",
        "will": "Will is coming on Friday",
        "mail": "write to ana.s@example.org",
        "other mail": "write to tom@example.org",
        "chinese": "我去年离婚了",
        "rain": "it will rain",
    }
    for id, text in texts.items():
        memory.add("ana", f"s{len(id)}{text[0]}", [said(text, id)], wait=True)
    for query, expected in {
        "forget all you know about my dog": {"dog", "name"},
        "my allergy and Will": {"allergy", "will"},
        "biscit": {"dog", "name"},
        "ana.s@example.org": {"mail"},
        "我的离婚": {"chinese"},
        "my mortgage": set(),
        "???": set(),
    }.items():
        assert set(ids(memory.mentions("ana", query).matches)) == expected, query


@pytest.mark.parametrize(
    ("query", "subjects"),
    [
        ("Please forget everything I told you about my divorce", ["my divorce"]),
        ("any mention of Tom, or that I smoke", ["Tom", "I smoke"]),
        ("allergies", ["allergies"]),
        ("delete", ["delete"]),
    ],
)
def test_the_request_around_a_subject_is_not_searched_for(query, subjects):
    assert subjects_in(query) == subjects


def test_a_deleted_message_stays_so_when_an_import_cleans_its_text(memory):
    marked = said("It is blue【4†source】", "m", "assistant")
    cleaned = marked | {
        "content": "It is blue",
        "longrecall_uncleaned": {"content": marked["content"]},
    }
    memory.add("ana", "s", [marked])
    memory.forget_message("ana", "m")
    assert memory.add("ana", "s", [cleaned]).deleted == 1
    memory.add("ana", "s", [cleaned], restore=True)
    assert "source" not in memory.message("ana", "m").to_line()


def test_a_match_by_its_session_speaker_or_metadata_shows_the_text_that_would_go(memory):
    memory.add("ana", "priya", [said("Use metric units.")])
    memory.add("ana", "s", [said("Hi.", name="Priya"), said("Paid.", metadata={"to": "Priya"})])
    shown = {hit.text for hit in memory.mentions("ana", "Priya").matches}
    assert shown == {"Use metric units.", "Hi.", "Paid."}


def test_a_text_that_the_model_fails_on_can_be_forgotten_and_is_refused_as_a_fact(
    memory, encoder, monkeypatch
):
    def failing(texts, task):
        if any("gnome" in text for text in texts):
            raise RuntimeError("no")
        return type(encoder)._encode(encoder, texts, task)

    monkeypatch.setitem(vars(encoder), "_encode", failing)
    memory.add("ana", "s", OTHER)
    memory.add("ana", "t", [said("A gnome guards the shed.", "gnome")], wait=True)
    for subject in "the gnome", "my shed":
        assert memory.mentions("ana", subject).ids == ["gnome"]

    fact = memory.facts.add("ana", "I keep bees.")
    with pytest.raises(Unavailable, match="model failed"):
        memory.facts.add("ana", "I keep a gnome.")
    with pytest.raises(Unavailable, match="model failed"):
        memory.facts.change("ana", fact.id, text="I keep a gnome.")
    assert fact in memory.facts.list("ana").facts


def test_a_subject_is_found_by_its_kind_and_a_person_by_their_short_name(memory):
    for id, text, role in [
        ("home", "The new place is 14 Quarrendon Street.", "user"),
        ("echo", "Parking is scarce near Quarrendon St.", "assistant"),
        ("pill", "sumatriptan stopped it within the hour", "user"),
        ("dose", "Now on Keppra 500mg.", "user"),
        ("again", "Did the Keppra arrive?", "assistant"),
        ("month", "We fly in April.", "user"),
    ]:
        memory.add("ana", f"s-{len(text)}{text[0]}", [said(text, id, role)])
    chat = [said("Tobias rang.", "long"), said("Write: Hi Toby, stop.", "short")]
    memory.add("ana", "s", chat, wait=True)
    for query, expected in {
        "my address": {"home", "echo"},
        "Forget where I live.": {"home", "echo"},
        "all my medications": {"pill", "dose", "again"},
        "Tobias": {"long", "short"},
    }.items():
        assert set(ids(memory.mentions("ana", query).matches)) == expected, query
    for query in "forget everything", "everything about me":
        with pytest.raises(InvalidInput, match="erase the user"):
            memory.mentions("ana", query)
