"""How the adapter meets a server that is wrong, shared or failing."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from qdrant_client import models

from longrecall.errors import SetupError, Unavailable
from longrecall.index import PointCounts, open_index
from longrecall.settings import Settings
from tests.index.points import IDENTITY, NORTH, passage
from tests.qdrant_stand_in import Refusal

FIELDS = {"user", "session", "role", "tags", "timestamp"}


@pytest.fixture
def opened(stand_in, tmp_path):
    def opened(identity=IDENTITY, afresh=False, **chosen):
        settings = Settings(**{"data": tmp_path, "qdrant_url": stand_in.url} | chosen)
        return closing(open_index(settings, identity, afresh=afresh))

    return opened


def refusing(refusal, path="/points", times=None):
    count = itertools.count()

    def before(request):
        if request.path.endswith(path) and (times is None or next(count) < times):
            raise refusal

    return before


def test_a_new_collection_is_laid_out_for_many_tenants_on_a_cluster(opened, stand_in):
    with opened(qdrant_shards=6, qdrant_copies=3) as index:
        index.add("ana", [passage(1)])
    puts = [request for request in stand_in.requests if request.method == "PUT"]
    layout = json.loads(puts[0].body)
    assert layout["shard_number"] == 6
    assert (layout["replication_factor"], layout["write_consistency_factor"]) == (3, 2)
    assert layout["vectors"]["meaning"]["on_disk"], "1.17 and 1.18 ignore `memory`"
    assert set(stand_in.indexes["longrecall"]) == FIELDS
    assert stand_in.indexes["longrecall"]["user"].params.is_tenant
    assert set(puts[-1].query.split("&")) == {"wait=true", "ordering=medium"}


def test_replicas_may_create_the_collection_at_the_same_moment(opened, stand_in):
    together = threading.Barrier(3, timeout=30)

    def hold_creation(request):
        if (request.method, request.path) == ("PUT", "/collections/longrecall"):
            together.wait()

    def start(id):
        with opened() as index:
            index.add("ana", [passage(id)])

    stand_in.before = hold_creation
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(start, [1, 2, 3]))
    assert stand_in.local.count("longrecall").count == 3


def test_a_collection_left_without_its_payload_indexes_gets_them(opened, stand_in):
    stand_in.before = refusing(Refusal(None), "/index")
    with opened():
        assert stand_in.indexes == {"longrecall": {}}
    stand_in.before = None
    with opened():
        assert set(stand_in.indexes["longrecall"]) == FIELDS


def test_a_wipe_leaves_no_filler_behind_even_after_one_was_broken_off(opened, stand_in):
    with opened() as index:
        index.add("ana", [passage(1, NORTH)])
        stand_in.before = refusing(Refusal(504), "/delete", times=1)
        with pytest.raises(Unavailable):
            index.purge(["ben"], lambda: None)
        assert stand_in.local.count("longrecall").count > 100
        assert index.inventory("ana") == {1: True}
        index.purge(["ben"], lambda: None)
        assert stand_in.local.count("longrecall").count == 1


@pytest.mark.parametrize("key", [None, "PLUMTREE"])
def test_a_wrong_key_is_refused_at_the_start_and_not_quoted(opened, stand_in, key):
    stand_in.key = "right"
    with pytest.raises(SetupError, match="LONGRECALL_QDRANT_API_KEY") as refusal:
        opened(qdrant_api_key=key)
    assert "PLUMTREE" not in str(refusal.value)
    with opened(qdrant_api_key="right") as index:
        index.check()


@pytest.mark.parametrize("afresh", [False, True])
def test_a_server_that_is_too_old_is_refused_untouched(opened, stand_in, afresh):
    stand_in.version = "1.16.3"
    with pytest.raises(SetupError, match=r"version 1\.16\.3.*1\.17 or later"):
        opened(afresh=afresh)
    assert [request.path for request in stand_in.requests] == ["/"]


@pytest.mark.parametrize("url", ["ftp://127.0.0.1", "http://127.0.0.1:port"])
def test_a_malformed_url_is_refused_by_name(opened, url):
    with pytest.raises(SetupError, match="--qdrant-url"):
        opened(qdrant_url=url)


@pytest.mark.parametrize("other", ["log", "model"])
def test_the_collection_of_another_log_or_model_is_refused_until_reindexed(opened, other):
    identity = IDENTITY._replace(**{other: "other"})
    with opened() as index:
        index.add("ana", [passage(1)])
    with pytest.raises(SetupError, match=f"(?s)another {other}.*reindex"):
        opened(identity)
    with opened(identity, afresh=True) as index:
        assert index.count_points("ana") == PointCounts(0, 0)


@pytest.mark.parametrize("afresh", [False, True])
def test_another_programs_collection_is_never_used_or_dropped(opened, stand_in, afresh):
    stand_in.local.create_collection("longrecall", {})
    with pytest.raises(SetupError, match="not made by longrecall"):
        opened(afresh=afresh)
    assert stand_in.local.collection_exists("longrecall")


def test_a_collection_that_is_taken_over_is_no_longer_written(opened, monkeypatch):
    monkeypatch.setattr("longrecall.index.connection._VERIFIED_SECONDS", 0)
    with opened() as first, opened(IDENTITY._replace(log="other"), afresh=True) as second:
        with pytest.raises(Unavailable, match="another log"):
            first.add("ana", [passage(1)])
        assert second.count_points("ana") == PointCounts(0, 0)


@pytest.mark.parametrize(
    "refusal",
    [
        *(Refusal(status) for status in (None, 400, 401, 404, 408, 429, 500, 502, 503, 504)),
        Refusal(429, retry_after=1),
        Refusal(429, retry_after="tomorrow"),
    ],
    ids=lambda refusal: f"{refusal.status} {refusal.headers}",
)
def test_any_failure_is_unavailable_and_passes(opened, stand_in, refusal):
    with opened() as index:
        stand_in.before = refusing(refusal)
        with pytest.raises(Unavailable, match="Qdrant"):
            index.add("ana", [passage(1, NORTH)])
        stand_in.before = None
        index.add("ana", [passage(1, NORTH)])
        assert index.count_points("ana") == PointCounts(1, 1)


@pytest.mark.parametrize(
    "answer", [b"<html>Maintenance</html>", b"", {}, {"result": {"status": "wait_timeout"}}]
)
def test_a_write_that_is_not_confirmed_is_not_taken_for_done(opened, stand_in, answer):
    with opened() as index:
        stand_in.before = lambda request: answer
        with pytest.raises(Unavailable, match="Qdrant"):
            index.add("ana", [passage(1)])


@pytest.mark.parametrize(("status", "times"), [(None, 1), (502, 1), (503, 1), (500, 3)])
def test_a_dropped_request_or_a_lost_leader_goes_unnoticed(opened, stand_in, status, times):
    with opened() as index:
        stand_in.before = refusing(Refusal(status), times=times)
        index.add("ana", [passage(1)])
        assert index.count_points("ana") == PointCounts(1, 0)


def test_a_server_that_restarted_in_an_erasure_is_told_to_go_on(opened, stand_in):
    stand_in.status = models.CollectionStatus.GREY
    with opened() as index:
        index.check()
    assert stand_in.status == models.CollectionStatus.GREEN
