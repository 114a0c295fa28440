import pytest

from longrecall.admin.backup import backup
from longrecall.admin.reindex import reindex
from longrecall.errors import InvalidInput
from longrecall.jobs import embedder
from longrecall.memory import Memory
from longrecall.messages import Message
from longrecall.text import features
from tests.facts.known import (
    CELLO,
    METRIC,
    PEANUTS,
    curate,
    described,
    export_to,
    import_from,
    lines_of,
    listed,
    recalled,
    tell,
)
from tests.made_up import said
from tests.serving import eventually

OTHER_MODEL = "intfloat/e5-small-v2"


@pytest.mark.usefixtures("any_database")
def test_an_import_keeps_what_people_did_and_a_second_changes_nothing(memory, tmp_path):
    before = curate(memory)
    path = export_to(tmp_path / "ana.jsonl", memory)
    assert all(Message(**line).text for line in lines_of(path))
    for user, added in ("ben", 5), ("ben", 0), ("ana", 0):
        assert import_from(path, memory, user).added == added
        assert described(memory, user) == before
        assert lines_of(export_to(tmp_path / "again.jsonl", memory, user)) == lines_of(path)
    assert [session.id for session in memory.sessions("ben").sessions] == ["s"]
    assert recalled(memory, user="ben") == recalled(memory) >= {CELLO, "Sign off as Jeeves."}


def test_a_newer_export_brings_its_changes_to_messages_that_are_there(memory, tmp_path):
    tell(memory, CELLO, PEANUTS)
    import_from(export_to(tmp_path / "old.jsonl", memory), memory, "ben")
    tell(memory, PEANUTS, user="ben", session="own")
    memory.facts.change("ana", listed(memory)[CELLO].id, pinned=True)
    memory.facts.dismiss("ana", listed(memory)[PEANUTS].id)
    import_from(export_to(tmp_path / "new.jsonl", memory), memory, "ben")
    assert described(memory, "ben") == described(memory)


def test_an_older_export_undoes_nothing(memory, tmp_path):
    curate(memory)
    memory.facts.add("ana", "The gate word is QUINCE.")
    path, facts = export_to(tmp_path / "ana.jsonl", memory), listed(memory)
    memory.facts.change("ana", facts[CELLO].id, pinned=False)
    memory.facts.dismiss("ana", facts["I live in York."].id)
    memory.facts.change("ana", facts["Sign off as Jeeves."].id, text="Sign off as Bunter.")
    gate = memory.facts.change("ana", facts["The gate word is QUINCE."].id, text="There is a gate.")
    memory.facts.dismiss("ana", gate.id)
    before = described(memory)
    assert import_from(path, memory, "ana").added == 0
    assert described(memory) == before
    import_from(path, memory, "ana", restore=True)
    assert set(listed(memory)) == {*before, "The gate word is QUINCE."}


def test_a_message_is_never_swallowed_by_the_fact_that_it_carries(memory):
    with pytest.raises(InvalidInput, match='a fact without "said"'):
        memory.add("ana", "s", [said("Hello.", longrecall_facts=[{"text": CELLO}])])
    dismissed = said(CELLO, longrecall_facts=[{"text": CELLO, "dismissed": True}])
    memory.add("ana", "s", [dismissed])
    assert listed(memory) == {}


@pytest.mark.usefixtures("any_database")
def test_a_backup_keeps_what_people_did(memory, tmp_path):
    curate(memory)
    backup(memory.settings, tmp_path / "backup")
    with Memory.open(tmp_path / "backup") as restored:
        assert listed(restored) == listed(memory)
        tell(restored, PEANUTS)
        assert recalled(restored) == recalled(memory)


def test_another_model_keeps_what_people_did(settings):
    with Memory.open(settings) as memory:
        before = curate(memory)
    other = settings.model_copy(update={"model": OTHER_MODEL})
    reindex(other, lambda *step: None)
    with Memory.open(other) as memory:
        assert described(memory) == before
        assert recalled(memory) >= {CELLO, METRIC, "Sign off as Jeeves."}


def test_a_dismissed_fact_does_not_return_cut_at_another_clause(settings, monkeypatch):
    with Memory.open(settings) as memory:
        tell(memory, PEANUTS, CELLO)
        memory.facts.dismiss("ana", listed(memory)[PEANUTS].id)

    def find_shorter(*arguments, find=embedder.find_facts):
        return [fact._replace(text=fact.text.partition(" ")[2]) for fact in find(*arguments)]

    monkeypatch.setattr(embedder, "find_facts", find_shorter)
    monkeypatch.setattr(features, "VERSION", features.VERSION + 1)
    with Memory.open(settings) as memory:
        eventually(lambda: "play the cello." in listed(memory))
        assert set(listed(memory)) == {"play the cello."}
