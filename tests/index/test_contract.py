"""What every index promises: Edge, qdrant-client's local mode over HTTP, and a named server."""

from contextlib import ExitStack, closing

import numpy as np
import pytest

from longrecall.index import PointCounts, Search, open_index
from longrecall.settings import Settings
from longrecall.text.passages import Filter
from tests.backends import QDRANT_URL, fresh_collection
from tests.index.points import IDENTITY, NOON, NORTH, passage


@pytest.fixture(params=["edge", "local mode", *(["server"] if QDRANT_URL else [])])
def settings(request, tmp_path):
    with ExitStack() as stack:
        if request.param == "edge":
            chosen = {}
        elif request.param == "local mode":
            chosen = {"qdrant_url": request.getfixturevalue("stand_in").url}
        else:
            chosen = stack.enter_context(fresh_collection())
        yield Settings(data=tmp_path, **chosen)


@pytest.fixture
def index(settings):
    with closing(open_index(settings, IDENTITY)) as index:
        yield index


def found(index, by, user="ana", limit=10, **filter):
    (ids,) = index.search(user, [Search(by, Filter(**filter), limit)])
    return ids


def test_an_empty_index_finds_and_counts_nothing(index):
    index.add("ana", [])
    index.remove("ana", [])
    index.check()
    assert [found(index, by) for by in (NORTH, {7: 1.0}, None)] == [[], [], []]
    assert (index.count_points("ana"), index.inventory("ana")) == (PointCounts(0, 0), {})


def test_search_by_meaning_is_exact(index):
    vectors = np.random.default_rng(0).normal(size=(300, 4)).astype("<f2")
    index.add("ana", [passage(id, vector) for id, vector in enumerate(vectors, 1)])
    assert found(index, NORTH, limit=5) == list(np.argsort(-vectors[:, 0])[:5] + 1)
    assert len(found(index, NORTH, limit=1500)) == 300


def test_words_are_ranked_by_the_querys_own_weights(index):
    rare, usual = 2**32 - 1, 0
    words = [{usual: 1}, {rare: 1}, {rare: 1, usual: 1}, {5: 1}, {}]
    index.add("ana", [passage(id, words=each) for id, each in enumerate(words, 1)])
    assert found(index, {rare: 3.0, usual: 1.0}) == [3, 2, 1]
    assert found(index, {rare: 1.0, usual: 3.0}) == [3, 1, 2]


def test_a_batch_is_answered_in_its_order(index):
    index.add("ana", [passage(1, NORTH), passage(2, words={7: 1}, session="other")])
    searches = [({7: 1.0}, Filter()), (NORTH, Filter()), (None, Filter(session="other"))]
    assert index.search("ana", [Search(*each, 5) for each in searches]) == [[2], [1], [2]]


def test_a_passage_without_a_vector_never_replaces_one_that_has_it(index):
    index.add("ana", [passage(1, words={7: 1})])
    assert (found(index, NORTH), index.count_points("ana")) == ([], PointCounts(1, 0))
    index.add("ana", [passage(1, NORTH, {7: 1})])
    index.add("ana", [passage(1, words={7: 1}), passage(2)])
    assert found(index, NORTH) == found(index, {7: 1.0}) == [1]
    assert index.inventory("ana") == {1: True, 2: False}


def test_users_with_similar_ids_never_meet(index):
    users = ["kim_o", "kim-o", "Kim_O", "kim o", "*", "12", '"金"']
    ids = {user: (number << 32) + 1 for number, user in enumerate(users, 2**31 - len(users))}
    for user, id in ids.items():
        index.add(user, [passage(id, NORTH, {7: 1})])
    for user, id in ids.items():
        assert [found(index, by, user) for by in (NORTH, {7: 1.0}, None)] == [[id]] * 3
        assert (index.count_points(user), index.inventory(user)) == (PointCounts(1, 1), {id: True})


def test_filters_admit_what_the_log_would(index):
    kinds = [
        {},
        {"timestamp": NOON - 1, "role": "assistant"},
        {"timestamp": NOON + 1, "role": "tool", "tags": "a"},
        {"timestamp": -NOON, "session": "S", "tags": "a b"},
    ]
    passages = [passage(id, NORTH, {7: 1}, **kind) for id, kind in enumerate(kinds, 1)]
    index.add("ana", passages)
    for filter in [
        {"since": NOON},
        {"until": NOON},
        {"since": NOON, "until": NOON},
        {"since": NOON + 1, "until": NOON - 1},
        {"until": 0},
        {"roles": ("tool",)},
        {"roles": ("user", "assistant"), "since": 0},
        {"session": "S"},
        {"tags": ({"a"},)},
        {"tags": ({"a"}, {"b", "z"})},
    ]:
        expected = [each.id for each in passages if Filter(**filter).admits(each)]
        for by in NORTH, {7: 1.0}, None:
            assert sorted(found(index, by, **filter)) == expected, (filter, by)


def test_more_points_than_one_call_takes_are_stored_listed_and_removed(index):
    ids = range(1, 5102)
    index.add("ana", [passage(id, NORTH if id % 100 == 0 else None) for id in ids])
    assert index.inventory("ana") == {id: id % 100 == 0 for id in ids}
    index.remove("ana", [*ids[1:], 999_999])
    index.purge(["ana"], lambda: None)
    assert index.inventory("ana") == {1: False}


def test_points_outlive_a_restart_but_not_a_fresh_start(settings):
    with closing(open_index(settings, IDENTITY)) as index:
        index.add("ana", [passage(1, NORTH)])
    with closing(open_index(settings, IDENTITY)) as index:
        assert found(index, NORTH) == [1]
    with closing(open_index(settings, IDENTITY, afresh=True)) as index:
        assert found(index, NORTH) == []
