import pytest

from longrecall import Client, errors, limits
from longrecall.memory import Memory
from tests.facts.known import (
    CELLO,
    LEEDS,
    METRIC,
    PEANUTS,
    curate,
    described,
    listed,
    recalled,
    tell,
)
from tests.made_up import ids, said


@pytest.fixture
def client(server):
    with Client(server.url, server.key) as client:
        yield client


@pytest.mark.parametrize(
    ("way", "any_database"), [("memory", "sqlite"), ("memory", "postgresql"), ("client", "sqlite")]
)
def test_facts_are_listed_added_pinned_changed_and_dismissed(request, way, any_database):
    memory, day = request.getfixturevalue(way), "2026-03-01T09:00:00+00:00"
    chat = [
        said(f"{PEANUTS} What is the capital of Peru?", "m", timestamp=day),
        said(CELLO, role="assistant"),
        said(METRIC),
    ]
    memory.add("ana", "s", chat, wait=True)
    peanuts, metric = memory.facts.list("ana").facts
    assert peanuts.model_dump(mode="json", exclude={"id"}) == {
        **{"text": PEANUTS, "kind": "fact", "origin": "said"},
        **{"sources": ["m"], "timestamp": day, "pinned": False},
    }
    assert (metric.text, metric.kind) == (METRIC, "instruction")
    assert recalled(memory) == {PEANUTS, METRIC}

    added = memory.facts.add("ana", " My locker is 4471. ", pinned=True)
    assert (added.text, added.origin, added.sources) == ("My locker is 4471.", "added", [])
    assert memory.facts.add("ana", added.text, pinned=True).id == added.id
    assert recalled(memory, "Tell me a joke.") == {METRIC, added.text}
    assert not memory.facts.change("ana", added.id, pinned=False).pinned
    assert recalled(memory, "Tell me a joke.") == {METRIC}

    changed = memory.facts.change("ana", peanuts.id, text="I'm allergic to sesame.")
    assert (changed.id, changed.origin, changed.sources) == (peanuts.id, "added", ["m"])
    assert recalled(memory) == {changed.text, METRIC}
    assert memory.facts.change("ana", metric.id, kind="fact").kind == "fact"

    for fact in peanuts, metric, added:
        assert [memory.facts.dismiss("ana", fact.id) for _ in range(2)] == [1, 0]
    assert (listed(memory), recalled(memory)) == ({}, set())
    assert [message.text for message in memory.export("ana")] == [m["content"] for m in chat]


@pytest.mark.usefixtures("any_database")
def test_pages_hold_each_fact_once_whatever_changes_in_between(memory):
    tell(memory, PEANUTS, CELLO, LEEDS, METRIC)
    memory.facts.add("ana", "My locker is 4471.")
    whole = memory.facts.list("ana", limit=5)
    assert (len(whole.facts), whole.next) == (5, None)
    first = memory.facts.list("ana", limit=2)
    tell(memory, first.facts[0].text)
    memory.facts.dismiss("ana", first.facts[1].id)
    second = memory.facts.list("ana", limit=2, after=first.next)
    last = memory.facts.list("ana", limit=2, after=second.next)
    assert (ids(first.facts + second.facts + last.facts), last.next) == (ids(whole.facts), None)


def test_bad_input_is_refused_by_name(server, memory, client, monkeypatch):
    fact = memory.facts.add("ana", "é" * limits.FACT_CHARACTERS)
    for body, name in [
        ('{"text": "  "}', "text"),
        ('{"text": "%s"}' % ("a" * (limits.FACT_CHARACTERS + 1)), "text"),
        ('{"text": "half \\ud83d"}', "surrogate"),
        ('{"text": "Tea", "kind": "rule"}', "kind"),
        ('{"text": "Tea", "pinned": "often"}', "pinned"),
        ('{"text": "Tea", "origin": "said"}', "origin"),
    ]:
        for method, path in ("POST", "facts"), ("PATCH", f"facts/{fact.id}"):
            answer = server.http.request(method, f"/v1/users/ana/{path}", content=body)
            assert (answer.status_code, name in answer.json()["detail"]) == (422, True), body
    monkeypatch.setattr(limits, "ADDED_FACTS", 1)
    for way in memory, client:
        for name, value in ("limit", 0), ("limit", limits.PAGE + 1), ("after", "nonsense"):
            with pytest.raises(errors.InvalidInput, match=name):
                way.facts.list("ana", **{name: value})
        for id in "nonsense", "fact-" + "f" * 16, "fact-0000000000000001":
            with pytest.raises(errors.NotFound, match="List their facts"):
                way.facts.change("ana", id, pinned=True)
            assert way.facts.dismiss("ana", id) == 0
        with pytest.raises(errors.InvalidInput, match="Dismiss some first"):
            way.facts.add("ana", "One too many.")
    assert memory.facts.list("ana").facts == [fact]


def test_a_change_of_nothing_changes_nothing(memory):
    tell(memory, PEANUTS)
    fact, before = listed(memory)[PEANUTS], list(memory.export("ana"))
    assert memory.facts.change("ana", fact.id) == fact
    assert list(memory.export("ana")) == before


@pytest.mark.usefixtures("any_database")
def test_what_people_did_outlasts_a_restart_and_a_repeat(settings):
    with Memory.open(settings) as memory:
        before = curate(memory)
    with Memory.open(settings) as memory:
        assert described(memory) == before
        tell(memory, "i'm allergic to peanuts", CELLO, LEEDS, session="later")
        after = listed(memory)
        assert after.keys() == before.keys()
        assert after[CELLO].pinned
        assert len(after[CELLO].sources) == len(after["I live in York."].sources) == 2


@pytest.mark.parametrize("way", ["edited", "erased"])
def test_a_dismissal_outlasts_its_message(memory, way):
    memory.add("ana", "s", [said(PEANUTS, "m")], wait=True)
    memory.facts.dismiss("ana", listed(memory)[PEANUTS].id)
    if way == "erased":
        memory.forget_message("ana", "m")
    replaces = "m" if way == "edited" else None
    memory.add("ana", "s", [said(f"{PEANUTS} {CELLO}")], replaces=replaces, wait=True)
    assert set(listed(memory)) == {CELLO}
    memory.facts.add("ana", PEANUTS)
    assert PEANUTS in recalled(memory)


def test_a_user_with_nothing_but_a_fact_can_be_found_and_erased(memory):
    memory.facts.add("ana", PEANUTS)
    assert (ids(memory.users().users), memory.status().users) == (["ana"], 1)
    assert recalled(memory) == {PEANUTS}
    memory.forget_user("ana")
    assert (memory.users().users, listed(memory)) == ([], {})
