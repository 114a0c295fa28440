import sqlite3
from contextlib import closing

import pytest

from longrecall.admin.backup import backup
from longrecall.admin.reindex import reindex
from longrecall.errors import SetupError
from longrecall.log import copy
from longrecall.memory import Memory
from longrecall.settings import Settings
from tests.made_up import said


def listing(folder):
    paths = [folder, *folder.rglob("*")]
    return {path: (path.stat().st_mode, path.stat().st_mtime_ns) for path in paths}


def put(folder, name):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / name)) as db:
        db.execute("CREATE TABLE theirs (text)")
    return folder / name


@pytest.mark.parametrize(
    "name", ["index/x/a.bin", "notes.txt", "log.sqlite", "server.log", ".git/config", "reserve"]
)
def test_a_folder_that_is_neither_empty_nor_ours_is_refused_untouched(tmp_path, name):
    put(folder := tmp_path / "project", name)
    before = listing(folder)
    with pytest.raises(SetupError, match="holds other files"):
        Memory.open(folder)
    with pytest.raises(SetupError, match="holds other files"):
        reindex(Settings(data=folder), print)
    assert listing(folder) == before


def test_a_new_volume_counts_as_empty(tmp_path):
    (tmp_path / "lost+found").mkdir()
    Memory.open(tmp_path).close()
    assert (tmp_path / "log.sqlite").exists()


def test_only_what_we_made_is_deleted_from_our_own_folder(tmp_path):
    with Memory.open(tmp_path) as memory:
        memory.add("ana", "s", [said("Hello")], wait=True)
    theirs = [put(tmp_path, name) for name in ("index/x/a.bin", "index/07.notes", "notes.txt")]
    reindex(Settings(data=tmp_path), lambda *step: None)
    with Memory.open(tmp_path) as memory:
        assert memory.forget_user("ana") == 1
    assert all(path.exists() for path in theirs)


def test_a_backup_that_was_broken_off_is_refused_as_unfinished(memory, tmp_path, monkeypatch):
    memory.add("ana", "s", [said("Hello")])
    monkeypatch.setattr(copy, "copy", lambda *logs: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        backup(memory.settings, tmp_path / "backup")
    with pytest.raises(SetupError, match="unfinished backup"):
        Memory.open(tmp_path / "backup")
