import random
import re
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longrecall.log import compaction, migrations, reclaiming, slots
from longrecall.log.sqlite import SqliteLog


def secrets_in(path):
    data = b"".join(file.read_bytes() for file in path.parent.iterdir())
    return {int(number) for number in re.findall(rb"SECRET(\d+)Z", data)}


def new_log(path):
    log = SqliteLog(path)
    migrations.create(log)
    return closing(log)


class Churn:
    """Adds, replaces and erases slots of many sizes, and knows which should be left."""

    def __init__(self):
        self.chance, self.numbers, self.live = random.Random(0), iter(range(10**6)), {}

    def data(self):
        mark = f"SECRET{next(self.numbers)}Z"
        return slots.pack(mark * self.chance.choice([1, 4, 9, 30, 110, 140, 700]))

    def run(self, log):
        with log.write() as db:
            added = [self.data() for _ in range(3000)]
            self.live.update(zip(slots.add(db, added), added, strict=True))
            changed = {id: self.data() for id in self.chance.sample(sorted(self.live), 300)}
            moved = slots.replace(db, changed)
            for id in changed:
                del self.live[id]
            self.live |= {moved.get(id, id): data for id, data in changed.items()}
        self.erase(log, self.chance.sample(sorted(self.live), len(self.live) * 2 // 3))

    def erase(self, log, doomed):
        with log.write() as db:
            slots.erase(db, doomed)
        self.live = {id: self.live[id] for id in self.live.keys() - doomed}

    def check(self, log):
        assert log.scrub()
        expected = {int(re.search(rb"SECRET(\d+)", data)[1]) for data in self.live.values()}
        assert secrets_in(log.path) == expected
        with log.read() as db:
            assert db.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
            stored = {id: slots.unpack(data) for page in slots.pages(db) for id, data in page}
        assert stored == {id: slots.unpack(data) for id, data in self.live.items()}


@given(st.lists(st.binary(), min_size=1, max_size=9), st.binary())
def test_fields_come_back_whatever_pads_them(fields, padding):
    assert slots.unpack(slots.pack(*fields) + padding) == fields


@pytest.mark.parametrize(
    "change", ["page_size = 4096", "page_size = 16384", "page_size = 65536", "auto_vacuum = FULL"]
)
def test_erased_slots_leave_the_file_whatever_an_operator_has_done_to_it(tmp_path, change):
    path, churn = tmp_path / "log.sqlite", Churn()
    with new_log(path) as log:
        churn.run(log)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            f"PRAGMA secure_delete = OFF; PRAGMA journal_mode = DELETE; PRAGMA {change}; VACUUM"
        )
    with closing(SqliteLog(path)) as log:
        for _ in range(4):
            churn.run(log)
        churn.check(log)


@pytest.mark.parametrize("page_size", [1024, 4096])
def test_reclaiming_erased_slots_frees_pages_and_copies_nothing(tmp_path, page_size):
    path, churn = tmp_path / "log.sqlite", Churn()
    with new_log(path):
        pass
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA journal_mode = DELETE; PRAGMA page_size = {page_size}; VACUUM")
    with closing(SqliteLog(path)) as log:
        deleted = 0
        for _ in range(2):
            churn.run(log)
            churn.run(log)
            start = churn.chance.choice(sorted(churn.live)[:100])
            churn.erase(log, [id for id in churn.live if start <= id < start + 2500])
            with log.write() as db:
                for step in reclaiming.plan(db):
                    reclaiming.carry_out(db, step)
                    deleted += sum(row.surrounded for row in step)
                assert db.exec_driver_sql("PRAGMA freelist_count").scalar() > 0
        assert deleted > 400
        churn.check(log)
        # A stale copy of a row shows only once that row is erased.
        churn.erase(log, list(churn.live))
        churn.check(log)


def test_a_log_that_erases_as_much_as_it_stores_stops_growing(tmp_path):
    churn, sizes = Churn(), []
    with new_log(tmp_path / "log.sqlite") as log:
        for _ in range(9):
            churn.run(log)
            log.scrub()
            sizes.append(log.path.stat().st_size)
    assert sizes[-1] - sizes[4] < sizes[0] / 5


@pytest.mark.parametrize("interrupted", [False, True])
def test_compacting_shrinks_the_file_and_later_erasures_still_leave_nothing(
    tmp_path, monkeypatch, interrupted
):
    churn, move_some = Churn(), compaction._move_some

    def move_once(db):
        monkeypatch.setattr(compaction, "_move_some", lambda db: 1 / 0)
        return move_some(db)

    with new_log(tmp_path / "log.sqlite") as log:
        churn.run(log)
        log.scrub()
        before = log.path.stat().st_size
        if interrupted:
            monkeypatch.setattr(compaction, "_move_some", move_once)
            with pytest.raises(ZeroDivisionError):
                compaction.compact(log)
            monkeypatch.undo()
            compaction.finish(log)
            churn.check(log)
        compaction.compact(log)
        assert log.path.stat().st_size < 0.45 * before
        churn.run(log)
        churn.check(log)


def test_a_scrub_that_a_reader_holds_up_says_so(tmp_path):
    with new_log(tmp_path / "log.sqlite") as log:
        with log.write() as db:
            ids = slots.add(db, [slots.pack("SECRET1Z")])
        with log.snapshot() as reading:
            list(slots.pages(reading))
            with log.write() as db:
                slots.erase(db, ids)
            assert not log.scrub()
        assert log.scrub()
        assert secrets_in(log.path) == set()
