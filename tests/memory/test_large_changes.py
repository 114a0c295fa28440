"""Writes, edits and deletions that are too large for one transaction still take effect whole."""

import pytest

from longrecall.jobs.cutter import Cutter
from longrecall.jobs.eraser import Eraser
from longrecall.log import passages, removals, schema
from longrecall.memory import Memory
from tests.made_up import files_holding, ids, said
from tests.serving import eventually

pytestmark = pytest.mark.usefixtures("any_database")

MANY = [said(f"Crate {number} holds PLUMTREE.", f"m{number}") for number in range(700)]
LONG = " ".join(f"Shelf {number} holds PLUMTREE jam from the orchard." for number in range(5000))


@pytest.fixture
def no_background(monkeypatch):
    """Leaves the log as a crash right after the first commit would."""
    monkeypatch.setattr(Cutter, "step", lambda self: False)
    monkeypatch.setattr(Eraser, "_remove_some", lambda self: False)


def rows_left(memory):
    tables = [t for t in schema.tables.sorted_tables if t.name not in ("meta", "free_slots")]
    with memory.log.read() as db:
        rows = {table.name: db.execute(table.select()).all() for table in tables}
    rows["slots"] = [row for row in rows["slots"] if any(row.data)]
    return {name: len(found) for name, found in rows.items() if found}


@pytest.mark.usefixtures("no_background")
def test_a_large_write_is_found_by_its_words_after_a_restart(settings):
    with Memory.open(settings) as memory:
        memory.add("ana", "s", [said(LONG, "long"), *MANY])
        assert memory.user_row("ana").passages == 0
    with Memory.open(settings) as memory:
        assert memory.search("ana", "shelf 4999")[0].id == "long"
        assert memory.search("ana", "crate 699")[0].id == "m699"


@pytest.mark.usefixtures("no_background")
def test_cutting_that_is_broken_off_goes_on_where_it_was(memory, monkeypatch):
    memory.add("ana", "s", [said(LONG, "long")])
    with monkeypatch.context() as patch:
        patch.setattr(memory._recaller.cutter, "_on_cut", lambda: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            memory.search("ana", "shelf")
    assert memory.user_row("ana").passages > 0
    memory.search("ana", "shelf")
    with memory.log.read() as db:
        stored = passages.ending(db, memory.user_row("ana"), "s", 10_000)
    assert "".join(passage.text for passage in reversed(stored)) == LONG


@pytest.mark.usefixtures("no_background")
@pytest.mark.parametrize("way", ["session", "message", "edit"])
def test_a_large_deletion_is_whole_after_a_restart(settings, stalled_model, way):
    with Memory.open(settings) as memory, stalled_model():
        memory.add("ana", "s", MANY if way == "session" else [said(LONG, "long")])
        memory.add("ana", "other", [said("The orchard has crates.", "kept")])
        memory.search("ana", "orchard")
        if way == "edit":
            memory.add("ana", "s", [said("Never mind.")], replaces="long")
        elif way == "message":
            assert memory.forget_message("ana", "long") == 1
        else:
            assert memory.forget_session("ana", "s") == len(MANY)
        with memory.log.read() as db:
            assert removals.users_with_any(db)
    with Memory.open(settings) as memory:
        assert "PLUMTREE" not in repr(memory.search("ana", "plumtree orchard", top_k=1000))
        assert memory.user_row("ana").passages == (2 if way == "edit" else 1)
        assert memory.status().messages == (3 if way == "edit" else 1)


def test_an_erased_user_leaves_no_row_and_a_namesake_starts_empty(memory):
    memory.add("ana", "s", [*MANY, said(LONG, name="Quillon")])
    memory.forget_message("ana", "m3")
    memory.recall("ana", session="s", strategy="summary", budget=100_000)
    export = memory.export("ana")
    next(export)
    assert memory.forget_user("ana") == len(MANY)
    memory.add("ana", "s", MANY[3:4])
    assert ids(memory.search("ana", "crate", top_k=99)) == ["m3"]
    assert len(list(export)) < 200
    memory.forget_user("ana")
    memory._eraser.stopping.set()
    eventually(lambda: memory._eraser.finish() or not memory.status().erasing)
    assert rows_left(memory) == {}
    assert files_holding(memory.settings.data, "PLUMTREE") == []


def test_wide_metadata_takes_room_once_and_still_filters(memory):
    wide = {f"{number:x}": 0 for number in range(7000)}
    memory.add("ana", "s", [said(LONG[:100_000], "wide", metadata=wide)])
    memory.add("ana", "s", [said("Shelf 3 is empty.", "plain", metadata={"a": 1})])
    assert ids(memory.search("ana", "shelf", metadata={"a": 0, "ff": 0})) == ["wide"]
    assert ids(memory.search("ana", "shelf", metadata=wide)) == ["wide"]
    assert ids(memory.search("ana", "shelf", metadata={"a": 1})) == ["plain"]
    with memory.log.read() as db:
        stored = db.exec_driver_sql("SELECT sum(length(data)) FROM slots").scalar()
    assert stored < 1_000_000
    eventually(lambda: not memory.user_row("ana").cutting)
