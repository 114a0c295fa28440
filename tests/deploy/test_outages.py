"""A Qdrant server that is down or emptied costs searches for a while, and never a message."""

import pytest

from longrecall.errors import Unavailable
from longrecall.memory import Memory
from longrecall.settings import Settings
from tests.made_up import ids, said
from tests.serving import eventually


@pytest.fixture
def settings(tmp_path, stand_in):
    return Settings(data=tmp_path / "data", qdrant_url=stand_in.url)


def test_messages_are_stored_while_the_server_is_down_from_the_start(settings, stand_in):
    stand_in.stop()
    with Memory.open(settings) as memory:
        memory.add("ana", "s", [said("My kayak is red.", "kayak")], wait=True)
        with pytest.raises(Unavailable, match="Qdrant"):
            memory.check()
        stand_in.start()
        memory.check()
        assert ids(memory.search("ana", "boat")) == ["kayak"]


def test_what_is_written_and_erased_in_an_outage_is_made_good(server, memory, stand_in):
    def search():
        return server.http.post("/v1/users/ana/search", json={"query": "gate word"})

    memory.add("ana", "s", [said("The gate word is PLUMTREE.", "old")], wait=True)
    stand_in.stop()
    assert [search().status_code, server.http.get("/readyz").status_code] == [503, 503]
    memory.forget_message("ana", "old")
    memory.add("ana", "s", [said("The gate word is new.", "new"), said("OK", "ok")], wait=True)
    stand_in.start()
    assert [hit["id"] for hit in search().json()["hits"]] == ["new", "ok"]
    eventually(lambda: stand_in.local.count("longrecall").count == 2)


def test_an_emptied_server_is_refilled_from_the_log(server, memory, stand_in):
    memory.add("ana", "s", [said("My kayak is red.", "kayak")], wait=True)
    assert memory.search("ana", "kayak")
    stand_in.empty()
    answers = []

    def answered():
        answers.append(server.http.post("/v1/users/ana/search", json={"query": "kayak"}))
        return answers[-1].status_code != 503

    eventually(answered)
    assert [hit["id"] for hit in answers[-1].json()["hits"]] == ["kayak"]


def test_an_edit_made_in_an_outage_is_found_afterwards(memory, stand_in):
    memory.add("ana", "earlier", [said(f"Parcel {number}") for number in range(60)])
    memory.add("ana", "s", [said("I live in Berlin.", "old")])
    eventually(lambda: not memory.status().pending)
    stand_in.stop()
    memory.add("ana", "s", [said("I live in Hamburg.", "new")], replaces="old", wait=True)
    stand_in.start()
    assert ids(memory.search("ana", "Hamburg", top_k=1)) == ["new"]
