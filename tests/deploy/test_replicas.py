"""Replicas as they are deployed: processes that share PostgreSQL and an index, and nothing else."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import pytest

from longrecall.errors import SetupError
from longrecall.log import open_log, users
from longrecall.log.schema import Queue
from longrecall.memory import Memory
from longrecall.settings import Settings
from tests.backends import QDRANT_URL, fresh_collection, variables_of
from tests.made_up import ids, said
from tests.serving import eventually, server_process


@pytest.fixture
def shared(request, database_url):
    """The settings that replicas have in common."""
    chosen = {"database_url": database_url, "api_key": "one key for all"}
    if QDRANT_URL:
        with fresh_collection() as collection:
            yield chosen | collection
    else:
        yield chosen | {"qdrant_url": request.getfixturevalue("stand_in").url}


@pytest.fixture
def replicas(shared, tmp_path, encoder):
    """Two servers, started at the same moment on an empty database and no collection."""
    variables = variables_of(Settings(**shared))
    with ExitStack() as running, ThreadPoolExecutor(2) as threads:
        processes = [server_process(tmp_path / name, env=variables) for name in "ab"]
        yield list(threads.map(running.enter_context, processes))


def post(replica, messages, session="s", user="ana", **query):
    path = f"/v1/users/{user}/sessions/{session}/messages"
    return replica.http.post(path, json={"messages": messages}, params=query)


def search(replica, query, user="ana", **options):
    answer = replica.http.post(f"/v1/users/{user}/search", json={"query": query, **options})
    return [hit["id"] for hit in answer.raise_for_status().json()["hits"]]


def status(replica):
    return replica.http.get("/v1/status").json()


@contextmanager
def embedding_held_up(log, user):
    """Claims the user's backlog as another replica would, so that no server embeds it."""
    with log.read() as db:
        number = users.find(db, user).number

    def claim_all():
        claims.close()
        return all(claims.enter_context(log.claim(f"embed/{number}/{queue}")) for queue in Queue)

    with ExitStack() as claims:
        eventually(claim_all)
        yield


def test_the_same_ids_sent_to_both_at_once_are_stored_once(replicas):
    def send(turn):
        number, replica = turn // 4, replicas[turn % 2]
        answer = post(replica, [said(f"Parcel {number}", f"m{number}")], user=f"user{number % 2}")
        return answer.raise_for_status().json()["duplicates"]

    def disagree(turn):
        return post(replicas[turn % 2], [said(f"Version {turn}", "contested")]).status_code

    with ThreadPoolExecutor(8) as threads:
        assert sum(threads.map(send, range(80))) == 60
        assert sorted(threads.map(disagree, range(8))) == [201] + [409] * 7
    eventually(lambda: not status(replicas[0])["pending"])
    for replica in replicas:
        assert status(replica)["messages"] == 21
        found = search(replica, "parcel", "user0", top_k=50)
        assert sorted(found) == sorted(f"m{number}" for number in range(0, 20, 2))


def test_each_sees_at_once_what_the_other_stores_erases_expires_or_revokes(replicas):
    one, other = replicas
    post(one, [said("My kayak is red.", "kayak")], wait=True)
    assert search(other, "gate word") == ["kayak"]
    for session in "erased", "expiring":
        post(one, [said("The gate word is PLUMTREE.", session)], session)
        assert search(other, "gate word")[0] == session
        if session == "erased":
            one.http.delete("/v1/users/ana/messages/erased")
        else:
            one.http.patch("/v1/users/ana/sessions/expiring", json={"ttl": "1s"})
            eventually(lambda: status(other)["messages"] == 1)
        assert search(other, "gate word") == ["kayak"]

    key = one.http.post("/v1/keys", json={"user": "ana"}).json()
    bearer = {"Authorization": f"Bearer {key['secret']}"}
    assert (
        "PLUMTREE"
        not in other.http.get("/v1/users/ana/export", headers=bearer).raise_for_status().text
    )
    one.http.delete(f"/v1/keys/{key['id']}")
    assert other.http.get("/v1/users/ana/export", headers=bearer).status_code == 401


def test_each_recalls_at_once_what_the_other_did_to_a_fact(shared, tmp_path):
    def recalled():
        return [fact.text for fact in other.recall("ana", "Give me a recipe.").facts]

    with (
        Memory.open(tmp_path / "a", **shared) as one,
        Memory.open(tmp_path / "b", **shared) as other,
    ):
        one.add("ana", "s", [said("Hello.")], wait=True)
        assert recalled() == []
        one.add("ana", "s", [said("I'm allergic to peanuts.", "m")], wait=True)
        assert recalled() == ["I'm allergic to peanuts."]
        (fact,) = one.facts.list("ana").facts
        one.facts.change("ana", fact.id, text="I'm allergic to sesame.")
        assert recalled() == ["I'm allergic to sesame."]
        one.forget_message("ana", "m")
        assert recalled() == []
        added = one.facts.add("ana", "Be brief.", pinned=True)
        assert recalled() == ["Be brief."]
        one.facts.dismiss("ana", added.id)
        assert recalled() == []


def test_work_that_a_killed_replica_leaves_is_finished_by_another(shared, tmp_path):
    many = [said(f"Parcel {number} left the depot.", f"m{number}") for number in range(300)]
    with (
        server_process(tmp_path / "a", env=variables_of(Settings(**shared))) as doomed,
        closing(open_log(Settings(**shared))) as log,
    ):
        post(doomed, [said("The gate word is PLUMTREE.")], user="ben", wait=True)
        post(doomed, many[:1], wait=True).raise_for_status()
        with embedding_held_up(log, "ana"):
            post(doomed, many[1:]).raise_for_status()
            doomed.http.delete("/v1/users/ben").raise_for_status()
            doomed.process.kill()
            doomed.process.wait()
        with log.read() as db:
            assert users.find(db, "ana").pending == 299
    with Memory.open(tmp_path / "b", **shared) as heir:
        eventually(lambda: (now := heir.status()).pending + now.failed + now.erasing == 0)
        assert heir.user_row("ana").embedded == 300
        assert sorted(ids(heir.search("ana", "parcel", top_k=400))) == sorted(m["id"] for m in many)
        assert heir.indexer._index.inventory("ben") == {}


@pytest.mark.parametrize(
    "difference",
    [
        {"qdrant_url": None},
        {"qdrant_url": "{url}/other"},
        {"qdrant_collection": "other"},
        {"session_ttl": "1h"},
        {"api_key": None},
    ],
    ids=str,
)
def test_a_replica_that_would_answer_differently_is_refused(
    database_url, stand_in, tmp_path, difference
):
    shared = {"database_url": database_url, "api_key": "key", "qdrant_url": stand_in.url}
    difference = {name: v and v.format(url=stand_in.url) for name, v in difference.items()}
    with Memory.open(tmp_path / "a", **shared) as first:
        with pytest.raises(SetupError, match="Replicas need the same"):
            Memory.open(tmp_path / "b", **shared | difference)
        Memory.open(tmp_path / "b", **shared).close()
        first.check()


def test_two_processes_with_an_embedded_index_each_are_refused(database_url, tmp_path):
    shared = {"database_url": database_url, "api_key": "key"}
    with Memory.open(tmp_path / "a", **shared), pytest.raises(SetupError, match="--qdrant-url"):
        Memory.open(tmp_path / "b", **shared)
