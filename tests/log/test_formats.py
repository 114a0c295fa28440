"""`formats/` holds logs as a release wrote them, and what they held then. Never remake one.

`1-unfinished` stopped before it had embedded its last message, or wiped its two deletions. The
`.sql` file is the same log on PostgreSQL.
"""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from longrecall.admin.backup import backup
from longrecall.errors import SetupError
from longrecall.log import format_1, migrations, passages, schema, tombstones, users
from longrecall.log.open import connect
from longrecall.log.postgres import PostgresLog
from longrecall.memory import Memory
from longrecall.messages import Message
from longrecall.text.features import VERSION, features_of
from longrecall.text.terms import bm25_weights
from tests.made_up import files_holding, ids, said
from tests.serving import eventually

FORMATS = Path(__file__).with_name("formats")
HELD = json.loads((FORMATS / "1-unfinished.json").read_bytes())


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMATS / "1", tmp_path / "data")


@pytest.fixture
def unfinished(request, settings, any_database):
    if any_database == "sqlite":
        shutil.copytree(FORMATS / "1-unfinished", settings.data)
    else:
        request.getfixturevalue("postgres").execute((FORMATS / "1-unfinished.sql").read_bytes())
    return settings


def format_of(settings):
    with closing(connect(settings)) as log:
        return migrations.format_of(log)


def assert_whole(memory):
    assert [json.loads(message.to_line()) for message in memory.export("ana")] == HELD["export"]
    sessions = memory.sessions("ana").model_dump(mode="json")["sessions"]
    assert sessions == [session | {"title": None} for session in HELD["sessions"]]
    assert {user: memory.keys.find(key).user for user, key in HELD["keys"].items()} == {
        user: user for user in HELD["keys"]
    }
    eventually(lambda: (status := memory.status()).pending + status.erasing == 0)
    assert memory.search("ana", "sailing")[0].id == "boat"
    assert memory.search("ana", "cello")[0].name == "Zoë\0"
    assert memory.recall("ana", session="garden", strategy="summary").summary == HELD["summary"]


def test_a_folder_of_format_1_opens_whole(folder):
    with Memory.open(folder) as memory:
        exported = "".join(message.to_line() for message in memory.export("ana"))
        assert exported == (FORMATS / "1.jsonl").read_text(encoding="utf-8")
        assert memory.search("ana", "musical instrument")[0].id == "cello"
        assert memory.search("ana", "牙医")[0].id == "dentist"
        assert ids(memory.search("ana", "cello", metadata={"topic": "music"})) == ["cello"]
        assert "leeks" in memory.recall("ana", session="second", strategy="summary").summary
        assert [key.read_only for key in memory.keys.list("ana")] == [True]
        memory.add("ana", "second", [said("More")], wait=True)
        assert memory.forget_user("ana") == exported.count("\n") + 1
    assert files_holding(folder, "Hamburg") == []


def test_what_was_stored_for_the_ranker_is_what_would_be_stored_now(folder):
    with Memory.open(folder) as memory, memory.log.read() as db:
        eventually(lambda: users.first_outdated(db, VERSION) is None)
        (stored,) = passages.pages(db, memory.user_row("ana"))
    assert len(stored) > 15
    for passage in stored:
        assert passage.words == bm25_weights(passage.text)
        assert passage.features == features_of(passage.text, passage.timestamp)


def test_an_upgraded_memory_gets_its_facts(unfinished):
    with Memory.open(unfinished) as memory:
        cello = eventually(
            lambda: [fact for fact in memory.facts.list("ana").facts if "cello" in fact.text]
        )
        assert [(fact.origin, fact.sources) for fact in cello] == [("said", ["cello"])]


def test_keys_ttls_summaries_deletions_and_unfinished_work_survive_the_upgrade(unfinished, caplog):
    with Memory.open(unfinished) as memory:
        assert_whole(memory)
        user = memory.user_row("ana")
        deleted = user.hash(Message(**said("The gate word is PLUMTREE.")).content_hash)
        with memory.log.read() as db:
            assert tombstones.sessions_by_content(db, user, [deleted])[None] == {deleted}
        assert memory.add("ana", "gate", [HELD["export"][-2]]).duplicates == 1
    assert "Upgrading the log" in caplog.text
    assert files_holding(unfinished.data, "leaver-7f3k") == []


def test_an_upgrade_that_is_broken_off_changes_nothing_and_is_done_again(unfinished, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(format_1.Conversion, "_work_to_do", lambda *_: 1 / 0)
        # A process that is killed does not get to delete its draft.
        patch.setattr(migrations.sqlite, "delete_files", lambda path: None)
        with pytest.raises(ZeroDivisionError):
            Memory.open(unfinished)
    assert format_of(unfinished) == 1
    with Memory.open(unfinished) as memory:
        assert_whole(memory)
        memory.forget_session("ana", "garden")
    assert format_of(unfinished) == schema.FORMAT
    assert files_holding(unfinished.data, "leeks") == []


def test_a_backup_does_not_upgrade_the_log_under_an_older_server(unfinished, tmp_path):
    assert backup(unfinished, tmp_path / "backup") == len(HELD["export"])
    assert format_of(unfinished) == 1
    with Memory.open(tmp_path / "backup") as memory:
        assert_whole(memory)


@pytest.mark.parametrize("any_database", ["postgresql"])
def test_a_database_is_not_upgraded_under_an_older_replica(unfinished):
    terms = unfinished.model_dump_json(include={"qdrant_url", "qdrant_collection", "session_ttl"})
    with closing(PostgresLog(unfinished.database_url.get_secret_value(), 1, terms)) as older:
        older.attach(alone=False)
        with pytest.raises(SetupError, match="Another longrecall"):
            Memory.open(unfinished)
    assert format_of(unfinished) == 1
