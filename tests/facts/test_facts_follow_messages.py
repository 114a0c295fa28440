import pytest

from longrecall import Client, errors
from longrecall.jobs import eraser
from longrecall.log import facts
from longrecall.memory import Memory
from tests.facts.known import CELLO, LEEDS, METRIC, PEANUTS, listed, recalled, tell
from tests.made_up import files_holding, said
from tests.serving import eventually

FORGET = {
    "message": lambda memory, user: memory.forget_message(user, "m"),
    "session": lambda memory, user: memory.forget_session(user, "s"),
    "user": lambda memory, user: memory.forget_user(user),
}


def stored_vectors(memory, user):
    with memory.log.read() as db:
        return [row.vector[:32] for row in facts.in_force(db, memory.user_row(user), 99)]


def test_no_key_reaches_further_with_facts_than_with_messages(server, memory):
    tell(memory, PEANUTS)
    tell(memory, PEANUTS, user="ben")
    own, bens = listed(memory)[PEANUTS], listed(memory, "ben")[PEANUTS]
    with Client(server.url, memory.keys.create("ana", read_only=True).secret) as reader:
        assert reader.facts.list("ana").facts == [own]
        with pytest.raises(errors.Forbidden, match="read-only"):
            reader.facts.dismiss("ana", own.id)
    with Client(server.url, memory.keys.create("ana").secret) as writer:
        with pytest.raises(errors.Forbidden, match="another user"):
            writer.facts.list("ben")
        with pytest.raises(errors.NotFound):
            writer.facts.change("ana", bens.id, pinned=True)
        assert [writer.facts.dismiss("ana", fact.id) for fact in (bens, own)] == [0, 1]
        writer.facts.add("ana", METRIC, kind="instruction")
    assert listed(memory, "ben") == {PEANUTS: bens}
    assert [recalled(memory, user=user) for user in ("ben", "cy")] == [{PEANUTS}, set()]


def test_a_filter_admits_a_fact_when_it_admits_its_message(memory):
    home = {"timestamp": "2026-01-10T00:00Z", "metadata": {"app": "home"}}
    work = {"timestamp": "2026-02-10T00:00Z", "metadata": {"app": "work"}}
    memory.add("ana", "home", [said(PEANUTS, **home)])
    memory.add("ana", "work", [said(METRIC, **work)], wait=True)
    eventually(lambda: len(listed(memory)) == 2)
    memory.facts.change("ana", listed(memory)[PEANUTS].id, pinned=True)
    for session in "home", "work":
        memory.add("ana", session, [said("Hello."), said("Hi.", role="assistant"), said("Well?")])
    for filter, expected in [
        ({}, {PEANUTS, METRIC}),
        ({"session": "home", "scope": "session", "recent": 1}, {PEANUTS}),
        ({"session": "work", "scope": "session", "recent": 1}, {METRIC}),
        ({"metadata": {"app": "work"}}, {METRIC}),
        ({"metadata": {"app": ["home", "work"]}}, {PEANUTS, METRIC}),
        ({"metadata": {"app": "other"}}, set()),
        ({"since": "2026-02-01T00:00Z"}, {METRIC}),
        ({"until": "2026-02-01T00:00Z"}, {PEANUTS}),
        ({"roles": ["user"]}, {PEANUTS, METRIC}),
        ({"roles": ["assistant", "tool"]}, set()),
    ]:
        assert recalled(memory, **filter) == expected, filter


@pytest.mark.usefixtures("any_database")
def test_a_fact_goes_at_once_with_an_edit_an_expiry_or_an_erasure(memory, clock):
    def expire(memory, user):
        memory.set_ttl(user, "s", "1h")
        clock(2)

    def edit(memory, user):
        memory.add(user, "s", [said("Never mind.")], replaces="m")

    for user, remove in (FORGET | {"expiry": expire, "edit": edit}).items():
        memory.add(user, "s", [said(f"{PEANUTS} {METRIC}", "m")], wait=True)
        memory.facts.change(user, listed(memory, user)[METRIC].id, text="Use miles.", pinned=True)
        assert recalled(memory, user=user) == {PEANUTS, "Use miles."}
        remove(memory, user)
        assert (recalled(memory, user=user), listed(memory, user)) == (set(), {}), user


def test_a_fact_that_was_said_twice_stays_until_both_messages_are_gone(memory):
    memory.add("ana", "s", [said(PEANUTS, "first"), said(PEANUTS, "second")], wait=True)
    assert listed(memory)[PEANUTS].sources == ["first", "second"]
    memory.forget_message("ana", "second")
    assert listed(memory)[PEANUTS].sources == ["first"]
    memory.forget_message("ana", "first")
    assert listed(memory) == {}


def test_the_facts_of_one_message_keep_its_order(memory):
    moved = "Actually, I have just moved to Bristol."
    tell(memory, f"{LEEDS} {moved}")
    context = memory.recall("ana", "What do you know about me?").context
    assert context.index(LEEDS) < context.index(moved)


def test_a_message_that_is_erased_while_it_is_read_leaves_no_fact(memory, stalled_model):
    with stalled_model() as reached:
        memory.add("ana", "s", [said(PEANUTS, "m"), said(CELLO)])
        assert reached.wait(30)
        memory.forget_message("ana", "m")
    eventually(lambda: not memory.progress("ana").pending)
    assert set(listed(memory)) == {CELLO}


@pytest.mark.embedded
def test_an_erased_fact_leaves_every_file(settings, monkeypatch):
    monkeypatch.setattr(eraser, "_SECONDS_BETWEEN_WIPES", 0)
    traces = ["pecans", "furlongs"]
    with Memory.open(settings) as memory:
        for user in FORGET:
            memory.add(user, "s", [said(f"I'm allergic to pecans. {METRIC}", "m")], wait=True)
            memory.facts.change(user, listed(memory, user)[METRIC].id, text="Use furlongs.")
            traces += stored_vectors(memory, user)
        memory.facts.add("user", "Goes with PLUMTREE.")
        dismissed = memory.facts.add("ana", "The gate word is QUINCE.")
        reworded = memory.facts.add("ana", "The door word is MEDLAR.")
        traces += ["PLUMTREE", "QUINCE", "MEDLAR", *stored_vectors(memory, "ana")]
        memory.facts.add("ana", "This one stays.")
    assert all(files_holding(settings.data, trace) for trace in set(traces))
    with Memory.open(settings) as memory:
        for user, forget in FORGET.items():
            forget(memory, user)
        memory.facts.dismiss("ana", dismissed.id)
        memory.facts.change("ana", reworded.id, text="There is a door word.")
        eventually(lambda: memory.status().erasing == 0)
        assert [trace for trace in set(traces) if files_holding(settings.data, trace)] == []
        assert files_holding(settings.data, "This one stays.")
