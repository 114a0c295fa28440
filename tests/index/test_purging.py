"""The embedded index's own ways of forgetting and of growing."""

import itertools
import random
from contextlib import closing

import pytest

from longrecall.index import IndexIdentity
from longrecall.index.edge import EdgeIndex
from longrecall.text.passages import Passage
from longrecall.text.terms import bm25_weights
from tests.made_up import files_holding

IDENTITY = IndexIdentity("log", "model", 2)
VECTOR = b"\x00\x3c\x00\x00"


def point(id, vector=None):
    return Passage(
        id,
        id,
        "m",
        "s",
        b"",
        None,
        "user",
        None,
        0,
        "",
        "",
        False,
        bm25_weights("tea"),
        b"",
        vector,
    )


@pytest.fixture
def index(tmp_path):
    with closing(EdgeIndex(tmp_path / "index", IDENTITY)) as index:
        index.add("ana", [point(id) for id in range(1000, 1500)])
        yield index


def test_changes_made_during_a_purge_are_kept(index, tmp_path):
    expected, step = index.inventory("ana"), iter(range(100))

    def change():
        n = next(step)
        index.add("ana", [point(n), point(1000 + n, VECTOR), point(1499 - n, VECTOR)])
        index.remove("ana", [1100 + n])
        expected.update({n: False, 1000 + n: True, 1499 - n: True})
        del expected[1100 + n]

    index.purge(["ana"], change)
    assert next(step) > 5
    assert index.inventory("ana") == expected
    assert len(list((tmp_path / "index").iterdir())) == 1


def test_a_purge_that_is_broken_off_leaves_the_shard_as_it_was(index, tmp_path):
    def fail():
        raise TimeoutError

    with pytest.raises(TimeoutError):
        index.purge(["ana"], fail)
    index.add("ana", [point(1)])
    assert index.count_points("ana") == (501, 0)
    assert len(list((tmp_path / "index").iterdir())) == 1


def test_a_few_points_of_many_users_take_one_shard(index, tmp_path):
    for number in range(200):
        index.add(f"user{number}", [point(number, VECTOR)])
    assert sum(path.stat().st_size for path in tmp_path.rglob("*")) < 200e6


def test_shards_are_split_without_a_loss_or_a_trace_even_during_a_purge(tmp_path, monkeypatch):
    monkeypatch.setattr("longrecall.index.placement.MAX_POINTS", 100)
    chance, numbers, expected = random.Random(0), itertools.count(), {}

    def write():
        user, ids = f"user{chance.randrange(8)}", list(itertools.islice(numbers, 20))
        index.add(user, [point(id, VECTOR if id % 2 else None) for id in ids])
        expected.setdefault(user, {}).update({id: bool(id % 2) for id in ids})

    for _ in range(3):
        with closing(EdgeIndex(tmp_path / "index", IDENTITY)) as index:
            for _ in range(5):
                write()
            index.add("PLUMTREE", [point(9999)])
            index.remove("PLUMTREE", [9999])
            index.purge(["PLUMTREE"], write)
            assert {user: index.inventory(user) for user in expected} == expected
        assert not files_holding(tmp_path, "PLUMTREE")
    assert len(list((tmp_path / "index").iterdir())) > 3
