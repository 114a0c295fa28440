import shutil
import sqlite3
from contextlib import closing

import pytest

from longrecall.admin.backup import backup
from longrecall.admin.reindex import reindex
from longrecall.errors import SetupError
from longrecall.folder import DataFolder, new_secret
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
    "name",
    [
        *("index/x/a.bin", "notes.txt", "log.sqlite", "server.log", ".git/config", "reserve"),
        *("unfinished/a.txt", "unfinished/log.sqlite"),
    ],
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


def lay_out(folder, files, mode=0o600):
    """A name that ends in a slash is a folder."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            (folder / name).mkdir()
        else:
            (folder / name).write_text(text)
            (folder / name).chmod(mode)


@pytest.mark.parametrize(
    ("files", "mode"),
    [
        ({"lock": ""}, 0o644),
        ({"lock": "4711"}, 0o600),
        ({"lock": "", "index/x/a.bin": "a", "server.url": "http://127.0.0.1:1"}, 0o600),
        ({"lock": "", "server.url": "theirs"}, 0o600),
        ({"lock": "", "admin.key": "theirs"}, 0o600),
        ({"lock": "", "log.sqlite": "not a database"}, 0o600),
        ({"log.sqlite": "not a database"}, 0o644),
        ({"server.url": "http://127.0.0.1:1"}, 0o644),
        ({".longrecall/": "", "notes.txt": "a"}, 0o644),
    ],
    ids=str,
)
def test_files_that_only_have_our_names_do_not_make_a_folder_ours(tmp_path, files, mode):
    lay_out(folder := tmp_path / "theirs", files, mode)
    before = listing(folder)
    assert DataFolder(folder).server_url() is None
    with pytest.raises(SetupError, match="Nothing was changed"):
        Memory.open(folder)
    with pytest.raises(SetupError):
        backup(Settings(data=folder), tmp_path / "backup")
    assert listing(folder) == before


def test_a_backup_leaves_another_programs_database_untouched(tmp_path):
    put(folder := tmp_path / "theirs", "log.sqlite")
    before = listing(folder)
    with pytest.raises(SetupError, match="holds other files"):
        backup(Settings(data=folder), tmp_path / "backup")
    assert listing(folder) == before


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"index/": "", "server.url": "http://127.0.0.1:8765"},
        {"leases/": "", "leasing.lock": "", "starting.lock": "", "server.log": "Ready"},
        {"index/07.18f0c2a4b6d8e0f2/": "", "notes.txt": "a"},
        {"admin.key": new_secret(), "notes.txt": "a"},
        {"moved.txt": "The log was moved to PostgreSQL.\n"},
    ],
    ids=lambda files: " ".join(files),
)
def test_what_version_0_1_leaves_with_its_log_in_postgresql_is_ours(tmp_path, files):
    lay_out(tmp_path, {"lock": ""} | files)
    DataFolder(tmp_path).create()
    assert (tmp_path / ".longrecall").is_file()


def test_an_unmarked_log_that_crashed_before_its_first_checkpoint_is_ours(tmp_path):
    (crashed := tmp_path / "crashed").mkdir()
    with Memory.open(tmp_path / "data") as memory:
        memory.add("ana", "s", [said("Hello")], wait=True)
        for name in "log.sqlite", "log.sqlite-wal":
            shutil.copy(tmp_path / "data" / name, crashed)
    with Memory.open(crashed) as memory:
        assert memory.status().messages == 1
