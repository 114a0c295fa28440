"""`formats/N` is a data folder as format N wrote it, and `N.jsonl` its export. Never remake one."""

import shutil
from pathlib import Path

import pytest

from longrecall.log import facts, migrations, passages
from longrecall.memory import Memory
from longrecall.ranking import traits_of
from longrecall.words import weigh
from tests.made_up import ids, said

FORMATS = Path(__file__).with_name("formats")


@pytest.fixture(params=range(1, migrations.current_format() + 1))
def number(request):
    return request.param


@pytest.fixture
def folder(number, tmp_path):
    return shutil.copytree(FORMATS / str(number), tmp_path / "data")


def test_a_folder_of_every_format_opens_whole(number, folder):
    with Memory.open(folder) as memory:
        exported = "".join(message.to_line() for message in memory.export("ana"))
        assert exported == (FORMATS / f"{number}.jsonl").read_text(encoding="utf-8")
        assert memory.search("ana", "musical instrument")[0].id == "cello"
        assert memory.search("ana", "牙医")[0].id == "dentist"
        assert ids(memory.search("ana", "cello", metadata={"topic": "music"})) == ["cello"]
        assert "leeks" in memory.recall("ana", session="second", strategy="summary").summary
        assert [key.read_only for key in memory.keys.list("ana")] == [True]
        memory.add("ana", "second", [said("More")], wait=True)
        assert memory.forget_user("ana") == exported.count("\n") + 1


def test_what_was_stored_for_the_ranker_is_what_would_be_stored_now(folder):
    with Memory.open(folder) as memory, memory.log.read() as db:
        stored = passages.with_ids(db, list(passages.inventory(db, memory.owner("ana").number)))
    assert len(stored) > 15
    for passage in stored:
        assert passage.words == weigh(passage.text)
        assert passage.traits == traits_of(passage.text, passage.timestamp)


def test_a_migration_runs_once_and_whole_or_not_at_all(folder, monkeypatch):
    runs, newest = [], migrations.current_format()

    def step(db):
        db.exec_driver_sql("ALTER TABLE keys ADD COLUMN note TEXT")
        runs.append(db)
        assert len(runs) > 1

    monkeypatch.setitem(migrations.MIGRATIONS, newest, step)
    with pytest.raises(AssertionError):
        Memory.open(folder)
    for _ in range(2):
        with Memory.open(folder) as memory, memory.log.read() as db:
            assert facts.get(db, "format") == str(newest + 1)
    assert len(runs) == 2
