"""A Responses client may leave its history with the provider, which must not undo a deletion."""

import openai
import pytest

from longrecall.chat.chains import Chains
from tests.api.people import CALLING, FACT, QUESTION, Person, ana, asked, results, served  # noqa: F401
from tests.prompt.histories import user

# ruff: noqa: F811 (the fixtures are imported)

RIVER = "Name a long river."
named_or_not = pytest.mark.parametrize("session", [None, "now"])


@named_or_not
@pytest.mark.parametrize("store", [True, False])
def test_the_id_is_passed_on_and_each_turn_is_read_and_stored_once(ana, session, store):
    ana.memory.add(ana.name, "past", [user(FACT)], wait=True)
    ana.answers("The Nile.", CALLING, "Peanuts.")
    options = {"extra_body": {"longrecall": {"store": store}}}
    id = ana.follow(None, RIVER, session, instructions="Be brief.", **options)
    id = ana.follow(id, QUESTION, session, **options)
    ana.follow(id, results("responses", a="Noon", b="Closed"), session, **options)
    sent = {"model": "m", "input": results("responses", a="Noon", b="Closed")}
    assert ana.llm.requests[-1] == sent | {"previous_response_id": id}
    assert [ana.read.count(said) for said in (RIVER, "Nile", FACT, "Noon")] == [1, 1, 1, 1]
    assert len(ana.stored()) == (9 if store else 1)
    assert len(ana.memory.sessions(ana.name).sessions) == 1 + store


@named_or_not
@pytest.mark.parametrize("gone", ["recalled", "dismissed", "turn", "reply", "user"])
def test_what_was_deleted_is_not_read_through_an_earlier_response(ana, session, gone):
    ana.memory.add(ana.name, "past", [user(FACT)], wait=True)
    ana.answers("Nuts.", "The Nile.")
    id = ana.follow(ana.follow(None, QUESTION, session), RIVER, session)
    if gone == "user":
        ana.memory.forget_user(ana.name)
    elif gone == "dismissed":
        ana.memory.facts.dismiss(ana.name, ana.memory.facts.list(ana.name).facts[0].id)
    else:
        ana.forget({"recalled": FACT, "turn": QUESTION, "reply": "The Nile."}[gone])
    id = ana.follow(id, "And a short one?", session)
    assert {"turn": QUESTION, "reply": "Nile"}.get(gone, "peanuts") not in ana.read
    assert ana.read.count(RIVER) == (gone != "user")
    ana.follow(id, "And a wide one?", session)
    assert ana.llm.requests[-1]["previous_response_id"] == id


@named_or_not
def test_one_user_cannot_continue_anothers_response(served, ana, session):
    id, ben = ana.follow(None, FACT), Person(served, ana.closing)
    with pytest.raises(openai.NotFoundError) as refusal:
        ben.follow(id, QUESTION, session)
    assert (refusal.value.code, ben.stored()) == ("previous_response_not_found", [])
    ben.follow(None, RIVER, "own")
    ben.follow(id, QUESTION, "own")
    assert ("peanuts" in ben.read, RIVER in ben.read) == (False, True)


def test_after_a_restart_the_conversation_comes_from_the_log(ana, monkeypatch):
    ana.answers(CALLING)
    rules = {"role": "developer", "content": "Rhyme."}
    id = ana.follow(None, [rules, asked(RIVER)])
    monkeypatch.setitem(vars(ana.memory._chat), "_chains", Chains())
    ana.follow(id, results("responses", a="Noon", b="Closed"), instructions="Be brief.")
    assert "previous_response_id" not in ana.sent
    assert [ana.read.count(said) for said in ("Rhyme.", RIVER, "SEALED", "brief")] == [1, 1, 1, 0]
    assert ana.llm.requests[-1]["instructions"] == "Be brief."


@pytest.mark.parametrize("options", [{}, {"budget": 1000}])
def test_a_client_may_go_back_to_any_branch(ana, options):
    fields = {"extra_body": {"longrecall": options | {"top_k": 0}}}
    start = ana.follow(None, RIVER, **fields)
    east = ana.follow(start, "Is it in Asia?", **fields)
    ana.follow(start, "How deep does it get?", **fields)
    assert "Asia" not in ana.read
    ana.follow(east, "Which country?", **fields)
    assert [ana.read.count(said) for said in (RIVER, "Asia", "deep")] == [1, 1, 0]
    assert ("previous_response_id" in ana.sent) == (not options)


@named_or_not
def test_a_reply_that_is_resent_by_reference_is_recognised_and_can_be_deleted(ana, session):
    ana.answers("The Nile.", "Nuts.")
    history = []
    for said in RIVER, QUESTION:
        history.append(asked(said))
        reply = ana.ask("responses", history, session)
        history.append({"type": "item_reference", "id": reply[0].id})
    assert ana.read.count("The Nile.") == 1
    ana.forget("The Nile.")
    ana.ask("responses", [*history, asked("Thank you kindly.")], session)
    assert ("Nile" in ana.read, ana.read.count("Nuts.")) == (False, 1)
    assert len(ana.stored()) == 5


@named_or_not
def test_one_user_cannot_refer_to_anothers_item(served, ana, session):
    ana.answers("The Nile.")
    hers, ben = {"id": ana.ask("responses", [asked(FACT)])[-1].id}, Person(served, ana.closing)
    own = [asked(RIVER), {"id": ben.ask("responses", [asked(RIVER)], session)[-1].id}]
    typed = hers | {"type": "item_reference"}
    for history in [typed], [hers], [*own, typed], [typed | {"role": "user"}]:
        with pytest.raises(openai.NotFoundError, match="item_reference"):
            ben.ask("responses", [*history, asked("Say that again.")], session)
    ben.memory.add(
        ben.name, "written", [asked(RIVER), typed, {"role": "assistant", "content": "A"}]
    )
    ben.ask("responses", [asked("Say that again.")], "written")
    assert hers["id"] not in str(ben.llm.requests[-1])


def test_a_reference_finds_a_reply_on_another_branch_or_in_another_session(ana):
    ana.answers("The Nile.", "The Amazon.")
    first = {"id": ana.ask("responses", [asked(RIVER)], "now")[-1].id}
    ana.ask("responses", [asked(RIVER)], "now")
    for session in "copy", "now":
        ana.ask("responses", [asked(RIVER), first, asked("How deep is it?")], session)
        assert first["id"] in ana.sent
        assert "item_reference" not in ana.sent


@pytest.mark.parametrize("fields", [{"conversation": "conv_1"}, {"background": True}])
def test_what_the_log_could_not_follow_is_refused(ana, fields):
    with pytest.raises(openai.UnprocessableEntityError, match=next(iter(fields))):
        ana.follow(None, FACT, **fields)
    assert ana.stored() == []
