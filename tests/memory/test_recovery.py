import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from longrecall.admin.backup import backup
from longrecall.admin.reindex import reindex
from longrecall.errors import SetupError
from longrecall.folder import DataFolder
from longrecall.index import edge, shard
from longrecall.jobs.embedder import Embedder
from longrecall.log import erasure, schema
from longrecall.memory import Memory
from longrecall.settings import DEFAULT_MODEL, Settings
from longrecall_embeddings import Encoder
from tests.made_up import ids, said
from tests.serving import eventually

pytestmark = pytest.mark.embedded

NOTES = [
    said("I play the cello.", "cello"),
    said("Locker 4471.", "locker"),
    said("It rains.", "rain"),
]
OTHER_MODEL = "intfloat/e5-small-v2"


@pytest.fixture
def folder(settings):
    with Memory.open(settings) as memory:
        # A session each, since a message shares in its neighbours' scores.
        for note in NOTES:
            memory.add("ana", note["id"], [note], wait=True)
    return DataFolder(settings.data)


def assert_whole(memory):
    assert memory.search("ana", "musical instrument")[0].id == "cello"
    assert memory.search("ana", "4471")[0].id == "locker"


def truncate(path):
    os.truncate(path, path.stat().st_size // 3)


def scribble(path):
    with path.open("r+b") as file:
        file.write(b"\xff" * 64)


@pytest.mark.parametrize("damage", [truncate, scribble, os.unlink])
def test_a_damaged_index_is_refilled_without_embedding(folder, damage, monkeypatch):
    for path in [path for path in folder.index.rglob("*") if path.is_file()]:
        if path.name != "closed":
            damage(path)
    monkeypatch.delattr(Encoder, "encode_passages")
    with Memory.open(folder.path) as memory:
        assert_whole(memory)


def test_a_lost_index_is_refilled(folder):
    shutil.rmtree(folder.index)
    with Memory.open(folder.path) as memory:
        assert_whole(memory)


def test_an_index_from_another_day_is_brought_up_to_the_log(folder, tmp_path):
    shutil.copytree(folder.index, tmp_path / "old")
    with Memory.open(folder.path) as memory:
        memory.forget_message("ana", "rain")
        memory.add("ana", "s", [said("My boat is a dinghy.", "boat")], wait=True)
    shutil.rmtree(folder.index)
    (tmp_path / "old").rename(folder.index)
    with Memory.open(folder.path) as memory:
        assert memory.search("ana", "sailing")[0].id == "boat"


def test_an_index_that_cannot_be_saved_does_not_spoil_the_stop(folder, monkeypatch):
    def no_space(*arguments):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, Memory.open(folder.path) as memory:
        assert_whole(memory)
        patch.setattr(shard, "_marker_of", no_space)
    with Memory.open(folder.path) as memory:
        assert_whole(memory)


def test_embedding_goes_on_after_a_restart(settings, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Embedder, "step", lambda self: False)
        with Memory.open(settings) as memory:
            memory.add("ana", "s", NOTES)
            assert memory.status().pending == 3
    with Memory.open(settings) as memory:
        eventually(lambda: memory.status().pending == 0)
        assert_whole(memory)


def test_searches_are_the_same_while_the_disk_has_no_room_for_the_index(memory, monkeypatch):
    def answers():
        filters = {}, {"since": "2026-03-02"}, {"metadata": {"odd": 1}}
        queries = "musical instrument", "row 17", "what did I say on 3 March 2026?"
        return [ids(memory.search("ana", q, **each)) for q in queries for each in filters]

    rows = [
        said(f"{name} row {n}.", timestamp=f"2026-03-0{n % 5 + 1}T09:{n}", metadata={"odd": n % 2})
        for n, name in enumerate(("Apple", "Pear", "Fig", "Plum", "Lime") * 6, 10)
    ]
    with monkeypatch.context() as patch:
        patch.setattr(edge, "_MIN_FREE_BYTES", 2**62)
        memory.add("ana", "s", NOTES + rows, wait=True)
        scanned = answers()
        assert not DataFolder(memory.settings.data).index.exists()
    assert answers() == scanned
    assert any(DataFolder(memory.settings.data).index.iterdir())


def test_a_second_opening_is_refused_and_the_first_is_unharmed(folder):
    with Memory.open(folder.path) as memory:
        with pytest.raises(SetupError, match="in use by another"):
            Memory.open(folder.path)
        assert_whole(memory)


def test_another_model_is_refused_until_a_reindex_that_can_be_resumed(folder):
    other = Settings(data=folder.path, model=OTHER_MODEL)
    with pytest.raises(SetupError, match=f"{DEFAULT_MODEL}.*{OTHER_MODEL}.*reindex"):
        Memory.open(other)

    def interrupt(step, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        reindex(other, interrupt)
    with pytest.raises(SetupError, match="unfinished"):
        Memory.open(other)
    steps = []
    reindex(other, lambda *step: steps.append(step))
    assert steps[-1] == ("Indexing", 3, 3)
    with Memory.open(folder.path) as memory:
        assert (memory.status().model, memory.status().pending) == (OTHER_MODEL, 0)
        assert_whole(memory)
        assert memory.user_row("ana").passages == 3


@pytest.mark.usefixtures("any_database")
def test_a_backup_of_a_live_memory_restores_whole(memory, tmp_path):
    memory.add("ana", "s", NOTES, wait=True)
    key = memory.keys.create("ana")
    assert backup(memory.settings, tmp_path / "backup") == 3
    with pytest.raises(SetupError, match="not an empty folder"):
        backup(memory.settings, tmp_path / "backup")
    with Memory.open(tmp_path / "backup") as restored:
        assert list(restored.export("ana")) == list(memory.export("ana"))
        assert restored.keys.find(key.secret).user == "ana"
        assert_whole(restored)
        restored.add("ben", "s", NOTES)
        assert restored.status().messages == 6


def test_a_folder_from_a_newer_release_is_refused_untouched(folder):
    with closing(sqlite3.connect(folder.log)) as db, db:
        db.execute("UPDATE meta SET value = '99' WHERE name = 'format'")

    def listing():
        files = (path for path in folder.path.rglob("*") if path.is_file() and path.name != "lock")
        return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in files}

    before = listing()
    with pytest.raises(SetupError, match="format 99, from a newer"):
        Memory.open(folder.path)
    assert listing() == before


def test_a_file_that_is_no_log_is_refused_by_name(folder):
    folder.log.write_bytes(b"not a database" * 1000)
    with pytest.raises(SetupError, match="damaged"):
        Memory.open(folder.path)


@pytest.mark.parametrize("any_database", ["postgresql"])
def test_a_point_that_reaches_the_index_after_another_replicas_wipe_is_taken_back(
    any_database, memory, monkeypatch
):
    index = memory.indexer._index
    add = index.add

    def add_late(user, passages):
        with memory.log.write(user) as db:
            erasure.erase_user(db, user)
            erasure.sweep(db, *erasure.sweeping(db))
            db.execute(schema.erasures.delete())
        add(user, passages)

    monkeypatch.setattr(index, "add", add_late)
    memory.add("ana", "s", NOTES)
    assert index.inventory("ana") == {}
