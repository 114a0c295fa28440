from datetime import timedelta

import numpy as np
import pytest

from longrecall.cli.source import opened
from longrecall.errors import Erased, NotFound
from longrecall.log import passages
from longrecall.memory import Memory
from longrecall.text.terms import TERM
from tests.made_up import files_holding, ids, said
from tests.serving import eventually

SECRET = "The gate word is PLUMTREE."
USER, SESSION = "ana-7f3k", "visit-9q2m"
FORGET = {
    "message": lambda memory: memory.forget_message(USER, "secret"),
    "session": lambda memory: memory.forget_session(USER, SESSION),
    "user": lambda memory: memory.forget_user(USER),
}
each_way = pytest.mark.parametrize("way", FORGET)


def tell_secret(memory, wait=True):
    chatter = [said(f"Row {number} of the orchard is pruned.") for number in range(20)]
    memory.add(USER, "other", chatter)
    secret = said(SECRET, "secret", name="Quillon", metadata={"note": "PLUMTREE"})
    memory.add(USER, SESSION, [secret, *chatter], wait=wait)


def traces_of_secret(memory):
    with memory.log.read() as db:
        passage = passages.ending(db, memory.user_row(USER), SESSION, 99)[-1]
    rarest = np.frombuffer(passage.words, TERM)[-1:]
    return ["PLUMTREE", "Quillon", passage.vector[:32], rarest.tobytes()]


def every_answer(memory):
    recalls = [
        memory.recall(USER, "gate word", session=SESSION, strategy=strategy)
        for strategy in ("recall", "summary", "full")
    ]
    return repr([recalls, memory.search(USER, "gate word", top_k=99), list(memory.export(USER))])


@each_way
@pytest.mark.usefixtures("any_database")
def test_what_is_deleted_is_in_no_answer_on_return(memory, way):
    tell_secret(memory)
    assert "PLUMTREE" in every_answer(memory)
    assert FORGET[way](memory) == {"message": 1, "session": 21, "user": 41}[way]
    assert "PLUMTREE" not in every_answer(memory)
    assert FORGET[way](memory) == 0


@each_way
@pytest.mark.embedded
def test_what_is_deleted_soon_leaves_every_file(settings, way):
    with Memory.open(settings) as memory:
        tell_secret(memory)
        memory.keys.create(USER)
        every_answer(memory)
        traces = traces_of_secret(memory) + {"session": [SESSION], "user": [USER]}.get(way, [])
    assert all(files_holding(settings.data, trace) for trace in traces)
    assert files_holding(settings.data / "index", traces[2])
    with Memory.open(settings) as memory:
        FORGET[way](memory)
        eventually(lambda: memory.status().erasing == 0)
        assert [files_holding(settings.data, trace) for trace in traces] == [[]] * len(traces)
        assert len(memory.search(USER, "orchard", top_k=99)) == {"message": 40, "session": 20}.get(
            way, 0
        )
    assert [files_holding(settings.data, trace) for trace in traces] == [[]] * len(traces)


@each_way
@pytest.mark.embedded
def test_what_is_deleted_while_it_is_embedded_is_gone_at_a_clean_stop(settings, stalled_model, way):
    with Memory.open(settings) as memory:
        with stalled_model() as reached:
            memory.add(USER, SESSION, [said(SECRET, "secret")])
            assert reached.wait(30)
            FORGET[way](memory)
        memory.add("ben", "s", [said("Hello")], wait=True)
        assert "PLUMTREE" not in every_answer(memory)
    assert files_holding(settings.data, "PLUMTREE") == []


@pytest.mark.usefixtures("any_database")
def test_deleting_a_user_leaves_the_others_as_they_were(memory):
    for user in "ana", "ben":
        memory.add(user, "s", [said(f"Note {number}", str(number)) for number in range(250)])
    key, before = memory.keys.create("ana"), list(memory.export("ben"))
    assert memory.forget_user("ana") == 250
    assert list(memory.export("ben")) == before
    assert memory.keys.find(key.secret) is None
    memory.add("ana", "s", [said("A new note", "0")])
    assert [hit.text for hit in memory.search("ana", "note")] == ["A new note"]


@pytest.mark.usefixtures("any_database")
@pytest.mark.parametrize("way", ["message", "session"])
def test_a_deleted_message_that_is_sent_again_stays_deleted_until_it_is_restored(memory, way):
    batch = [said(SECRET, "secret"), said("Next", "next")]
    memory.add(USER, SESSION, batch[:1])
    FORGET[way](memory)
    for duplicates in 1, 2:
        added = memory.add(USER, SESSION, [batch[0] | {"metadata": {"try": duplicates}}, batch[1]])
        assert (added.ids, added.duplicates, added.deleted) == (["secret", "next"], duplicates, 1)
    assert "PLUMTREE" not in every_answer(memory)
    assert memory.add(USER, SESSION, batch, restore=True).duplicates == 1
    assert "PLUMTREE" in every_answer(memory)


@pytest.mark.parametrize(
    ("session", "message"),
    [
        (SESSION, said("New", "secret")),
        (SESSION, said(SECRET, "new")),
        ("new", said(SECRET, "secret")),
    ],
)
def test_a_deletion_does_not_keep_out_another_message(memory, session, message):
    memory.add(USER, SESSION, [said(SECRET, "secret")])
    memory.forget_message(USER, "secret")
    assert memory.add(USER, session, [message]).duplicates == 0


@pytest.mark.usefixtures("any_database")
@pytest.mark.parametrize("made_anew", [False, True])
def test_a_series_of_writes_stops_when_its_user_is_erased(memory, made_anew):
    epoch = memory.add(USER, "s", [said("One")], epoch="").epoch
    assert memory.add(USER, "s", [said("Two")], epoch=epoch).epoch == epoch
    memory.forget_user(USER)
    if made_anew:
        memory.add(USER, "s", [said("Afresh")])
    with pytest.raises(Erased):
        memory.add(USER, "s", [said("Three")], epoch=epoch)
    assert [message.text for message in memory.export(USER)] == ["Afresh"] * made_anew


@pytest.mark.usefixtures("any_database")
def test_nothing_expires_by_default(memory, clock):
    tell_secret(memory)
    clock(24 * 3650)
    assert "PLUMTREE" in every_answer(memory)


@pytest.mark.usefixtures("any_database")
def test_expiry_slides_with_the_use_of_that_session_only(memory, clock):
    tell_secret(memory)
    assert memory.set_ttl(USER, SESSION, "24h").ttl == timedelta(hours=24)
    clock(20)
    memory.recall(USER, session=SESSION)
    clock(20)
    memory.add(USER, SESSION, [said("Still here")])
    clock(20)
    assert memory.recall(USER, "gate word", session="other").recalled[0].id == "secret"
    clock(5)
    assert "PLUMTREE" not in every_answer(memory)
    assert ids(memory.sessions(USER).sessions) == ["other"]
    with pytest.raises(NotFound):
        memory.set_ttl(USER, SESSION, None)


@pytest.mark.usefixtures("any_database")
def test_the_servers_ttl_erases_by_itself_all_but_sessions_with_their_own(settings, clock):
    with Memory.open(settings) as memory:
        tell_secret(memory)
        memory.set_ttl(USER, "other", None)
    with Memory.open(settings.model_copy(update={"session_ttl": timedelta(hours=1)})) as memory:
        assert memory.status().messages == 41
        clock(2)
        eventually(lambda: memory.status().messages == 20)
    assert files_holding(settings.data, "PLUMTREE") == []


@pytest.mark.embedded
def test_a_command_does_not_bring_back_what_expired_while_the_server_was_stopped(settings, clock):
    with Memory.open(settings.data, session_ttl="1h") as memory:
        tell_secret(memory)
    clock(2)
    with opened(None, str(settings.data)) as memory:
        assert list(memory.export(USER)) == []
