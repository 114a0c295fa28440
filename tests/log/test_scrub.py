import random
import re
from contextlib import closing

import pytest

from longrecall.log.sqlite import SqliteLog


def secrets_in(path):
    data = b"".join(file.read_bytes() for file in path.parent.iterdir())
    return {int(number) for number in re.findall(rb"SECRET(\d+)Z", data)}


@pytest.mark.parametrize("seed", range(3))
def test_deleted_rows_leave_the_file_and_the_others_stay_whole(tmp_path, seed):
    chance, path = random.Random(seed), tmp_path / "log.sqlite"
    rows = {
        n: f"{chance.random()}SECRET{n}Z" + "x" * chance.choice([0, 90, 300, 9000])
        for n in range(4000)
    }
    with closing(SqliteLog(path)) as log:
        with log.write() as db:
            db.exec_driver_sql("CREATE TABLE notes (id INTEGER PRIMARY KEY, note TEXT UNIQUE)")
            db.exec_driver_sql("INSERT INTO notes VALUES (?, ?)", list(rows.items()))
        for _ in range(3):
            doomed = chance.sample(sorted(rows), 1000)
            with log.write() as db:
                db.exec_driver_sql("DELETE FROM notes WHERE id = ?", [(n,) for n in doomed])
            rows = {n: rows[n] for n in rows.keys() - doomed}
            assert log.scrub()
            assert secrets_in(path) == rows.keys()
        with log.read() as db:
            assert db.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
            assert dict(db.exec_driver_sql("SELECT * FROM notes").all()) == rows


def test_a_scrub_that_a_reader_holds_up_says_so(tmp_path):
    with closing(SqliteLog(tmp_path / "log.sqlite")) as log:
        with log.write() as db:
            db.exec_driver_sql("CREATE TABLE notes AS SELECT 'SECRET1Z' AS note")
        with log.snapshot() as reading:
            reading.exec_driver_sql("SELECT * FROM notes").all()
            with log.write() as db:
                db.exec_driver_sql("DELETE FROM notes")
            assert not log.scrub()
        assert log.scrub()
        assert secrets_in(tmp_path / "log.sqlite") == set()
