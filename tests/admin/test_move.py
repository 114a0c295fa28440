"""Growing up: from the embedded index to a server, and from SQLite to PostgreSQL and back."""

from contextlib import closing

import pytest
from click.testing import CliRunner

from longrecall.admin.move import move
from longrecall.admin.reindex import reindex
from longrecall.cli.commands.admin import move as move_command
from longrecall.errors import SetupError, Unavailable
from longrecall.log import copy, open_log
from longrecall.memory import Memory
from longrecall.settings import Settings
from tests.made_up import files_holding, ids, said


@pytest.fixture
def data(tmp_path):
    with Memory.open(tmp_path / "data") as memory:
        memory.add("ana", "s", [said("The gate word is PLUMTREE.", "gate")], wait=True)
    return tmp_path / "data"


def contents(memory):
    users = memory.users().users
    each = [(list(memory.export(u.id)), memory.sessions(u.id)) for u in users]
    return [(u.id, u.messages) for u in users], each, memory.keys.list()


def test_a_memory_is_the_same_in_postgresql_and_back_in_sqlite(data, database_url, monkeypatch):
    monkeypatch.setattr(copy, "_ROWS_A_TURN", 2)
    with Memory.open(data) as memory:
        for user in "Zoë", "ana-2", "金":
            names = "b", "B", "a\0", "é"
            memory.add(user, user, [said(f"nul \0 {name}", name=name) for name in names], wait=True)
        memory.set_ttl("Zoë", "Zoë", "9d")
        secret, before = memory.keys.create("ana").secret, contents(memory)

    arguments = ["--data", str(data), "--database-url", database_url, "--to"]
    assert (
        "Moved 13 messages" in CliRunner().invoke(move_command, [*arguments, "postgresql"]).output
    )
    assert files_holding(data, "PLUMTREE") == []
    with Memory.open(data, database_url=database_url) as memory:
        assert contents(memory) == before
        assert memory.keys.find(secret).user == "ana"
        assert ids(memory.search("ana", "gate word")) == ["gate"]
        memory.add("newcomer", "s", [said("Hello")], wait=True)
        before = contents(memory)

    assert "Moved 14 messages" in CliRunner().invoke(move_command, [*arguments, "sqlite"]).output
    with Memory.open(data) as memory:
        assert contents(memory) == before
    with closing(open_log(Settings(database_url=database_url))) as log:
        assert copy.is_empty(log)


def test_neither_database_can_be_served_by_mistake(data, database_url):
    with pytest.raises(SetupError, match="longrecall move --to postgresql"):
        Memory.open(data, database_url=database_url)
    move(Settings(data=data, database_url=database_url), "postgresql")
    with pytest.raises(SetupError, match="was moved to PostgreSQL"):
        Memory.open(data)


@pytest.mark.parametrize("written_since", [False, True])
def test_an_interrupted_move_is_finished_unless_that_would_lose_a_message(
    data, database_url, written_since
):
    settings = Settings(data=data, database_url=database_url)
    with closing(open_log(Settings(data=data))) as source, closing(open_log(settings)) as target:
        copy.copy(source, target)
    if written_since:
        with Memory.open(data) as memory:
            memory.add("ana", "s", [said("Later")])
        for to in "postgresql", "sqlite":
            with pytest.raises(SetupError, match="already holds a memory"):
                move(settings, to)
    else:
        assert move(settings, "postgresql") == 1
    assert (data / "log.sqlite").exists() == written_since


def test_a_memory_is_not_moved_from_under_a_server(data, database_url, tmp_path):
    settings = Settings(data=data, database_url=database_url)
    with Memory.open(data), pytest.raises(SetupError, match="in use"):
        move(settings, "postgresql")
    move(settings, "postgresql")
    with Memory.open(tmp_path / "replica", database_url=database_url):  # noqa: SIM117
        with pytest.raises(SetupError, match="all stopped"):
            move(settings, "sqlite")


@pytest.mark.parametrize("to", ["postgresql", "sqlite"])
def test_moving_nothing_is_refused(tmp_path, database_url, to):
    with pytest.raises(SetupError, match="holds no memory"):
        move(Settings(data=tmp_path, database_url=database_url), to)
    assert not (tmp_path / "log.sqlite").exists()


def test_reindex_fills_a_server_and_removes_the_embedded_index(data, stand_in):
    reindex(Settings(data=data, qdrant_url=stand_in.url), lambda *progress: None)
    assert stand_in.local.count("longrecall").count == 1
    assert not (data / "index").exists()
    assert not any(b"PLUMTREE" in request.body for request in stand_in.requests)
    with Memory.open(data) as memory:
        assert ids(memory.search("ana", "gate word")) == ["gate"]


def test_reindex_changes_nothing_while_the_server_is_down(data, stand_in):
    stand_in.stop()
    with pytest.raises(Unavailable, match="Qdrant server"):
        reindex(Settings(data=data, qdrant_url=stand_in.url), lambda *progress: None)
    assert any((data / "index").iterdir())


def test_two_logs_cannot_share_a_collection(data, stand_in, tmp_path):
    Memory.open(data, qdrant_url=stand_in.url).close()
    with pytest.raises(SetupError, match="another log"):
        Memory.open(tmp_path / "other", qdrant_url=stand_in.url)
