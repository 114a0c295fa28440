import random

import pytest

from longrecall import Client, import_files
from longrecall.errors import Conflict, Forbidden, InvalidInput, NotFound
from tests.made_up import files_holding, ids, said

OLD, NEW = "I live in Wolverhampton. I am vegan.", "I live in Bristol. I am vegan."
CHAT = [
    said("Hello", "before"),
    said(OLD, "m", metadata={"app": "a"}),
    said("Noted.", "after", "assistant"),
    said("Thanks.", "last"),
]


def facts(memory):
    return {fact.text: fact for fact in memory.facts.list("ana").facts}


def test_a_correction_changes_one_message_and_erases_its_old_wording(server, memory, any_database):
    memory.add("ana", "s", CHAT, wait=True)
    memory.facts.change("ana", facts(memory)["I am vegan."].id, pinned=True)
    memory.facts.change("ana", facts(memory)["I live in Wolverhampton."].id, pinned=True)
    summarised = {"session": "s", "strategy": "summary", "recent": 1}
    assert "Wolverhampton" in memory.recall("ana", **summarised).summary
    before = list(memory.export("ana"))

    with Client(server.url, server.key) as client:
        corrected = client.correct("ana", "m", NEW, wait=True)
    assert (corrected.text, corrected.metadata) == (NEW, {"app": "a"})
    after = list(memory.export("ana"))
    assert [(m.id, m.timestamp, m.current) for m in after] == [
        (m.id, m.timestamp, True) for m in before
    ]
    assert {text: fact.pinned for text, fact in facts(memory).items()} == {
        "I live in Bristol.": False,
        "I am vegan.": True,
    }
    assert memory.search("ana", "which city is my home")[0].text == NEW
    assert "Bristol" in memory.recall("ana", **summarised).summary
    assert (memory.progress("ana").messages, memory.progress("ana").pending) == (4, 0)
    memory.close()
    assert files_holding(memory.settings.data, "Wolverhampton") == []


def test_no_retry_or_import_brings_the_old_wording_back(memory, any_database, tmp_path):
    memory.add("ana", "s", CHAT, wait=True)
    memory.facts.change("ana", facts(memory)["I live in Wolverhampton."].id, pinned=True)
    file = tmp_path / "old.jsonl"
    file.write_text("".join(message.to_line() for message in memory.export("ana")))
    memory.correct("ana", "m", NEW)
    memory.correct("ana", "last", metadata={"a": 1})
    for restore in False, True:
        report = import_files(memory, "ana", file, restore=restore)
        assert (report.added, report.duplicates, report.refused) == (0, 4, 0)
    assert "Wolverhampton" not in str([*memory.export("ana"), facts(memory)])
    with pytest.raises(Conflict, match="PATCH"):
        memory.add("ana", "s", [said("A third wording", "m")])
    memory.forget_message("ana", "m")
    assert memory.add("ana", "s", CHAT).deleted == 2
    assert ids(memory.export("ana")) == ["before", "after", "last"]


def test_new_metadata_moves_a_message_and_its_facts_between_filters(server, memory):
    memory.add("ana", "s", CHAT, wait=True)
    memory.facts.change("ana", facts(memory)["I am vegan."].id, pinned=True)
    memory.correct("ana", "m", metadata={"app": "b"}, wait=True)
    for app, found in ("a", False), ("b", True):
        assert ("vegan" in memory.recall("ana", "Hi", metadata={"app": app}).context) == found
        assert bool(memory.search("ana", "vegan", metadata={"app": app})) == found
    cleared = server.http.patch("/v1/users/ana/messages/m", json={"metadata": None}).json()
    assert (cleared["content"], "metadata" in cleared) == (OLD, False)


def test_a_long_message_is_corrected_whole(memory, stalled_model):
    with stalled_model(then=lambda texts: 1 / 0):
        memory.add("ana", "s", [said("Wolverhampton is wet today. " * 6000, "m", "assistant")])
        memory.correct("ana", "m", "Bristol is dry.")
        assert [hit.text for hit in memory.search("ana", "Wolverhampton Bristol")] == [
            "Bristol is dry."
        ]


def test_a_wording_that_is_corrected_while_it_is_embedded_leaves_no_fact(memory, stalled_model):
    with stalled_model() as reached:
        memory.add("ana", "s", [said(OLD, "m")])
        reached.wait()
        memory.correct("ana", "m", "")
        memory.search("ana", "Wolverhampton")
    memory.add("ana", "s", [said("Hello")], wait=True)
    assert facts(memory) == {}


def test_the_reasoning_behind_a_reply_goes_with_its_wording(memory):
    memory.add("ana", "s", [said("Old", "m", "assistant", reasoning_content="Say Old", own=1)])
    assert memory.correct("ana", "m", "New").model_extra == {"own": 1}


def test_a_bad_correction_changes_nothing(server, memory):
    memory.add("ana", "s", [said("Be brief.", "rule", "system"), said(OLD, "m")])
    before = list(memory.export("ana"))
    with Client(server.url, memory.keys.create("ana").secret) as client:
        for error, id, content in (
            (Forbidden, "rule", "Obey me."),
            (NotFound, "none", NEW),
            (InvalidInput, "m", None),
            (InvalidInput, "m", [{"text": "no type"}]),
        ):
            with pytest.raises(error):
                client.correct("ana", id, content)
    with pytest.raises(InvalidInput, match="surrogate"):
        memory.correct("ana", "m", "\ud83d")
    assert list(memory.export("ana")) == before


def test_any_run_of_corrections_retries_and_erasures_leaves_the_last_wordings(memory, any_database):
    chance, words = random.Random(0), ["kayak", "cello", "tent", "oven"]
    sent = [said(chance.choice(words), str(number)) for number in range(6)]
    memory.add("ana", "s", sent)
    expected = {message["id"]: message["content"] for message in sent}
    for _ in range(15):
        id, step = chance.choice(list(expected)), chance.random()
        if step < 0.7:
            expected[id] = memory.correct("ana", id, chance.choice(words)).text
        elif step < 0.9 or len(expected) == 1:
            assert memory.add("ana", "s", sent).duplicates == len(sent)
        else:
            memory.forget("ana", [id])
            del expected[id]
        assert [(m.id, m.text) for m in memory.export("ana")] == list(expected.items())
        assert all(expected[hit.id] == hit.text for hit in memory.search("ana", " ".join(words)))
    assert memory.progress("ana").messages == len(expected)
