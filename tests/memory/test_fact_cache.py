"""The cached facts are those of the log, whether they were read whole or only extended."""

import random

import pytest

from longrecall.facts.store import cache
from longrecall.facts.traits import traits_of
from longrecall.log import facts
from tests.facts.known import CELLO, LEEDS, METRIC, PEANUTS, listed, recalled, tell
from tests.made_up import said


@pytest.mark.usefixtures("any_database")
def test_the_cache_follows_any_series_of_changes(memory):
    chance, ids, kept = random.Random(0), [], memory._recaller.facts.cache
    for step in range(60):
        roll, known = chance.random(), list(listed(memory).values())
        if roll < 0.2 and ids:
            memory.forget_message("ana", ids.pop(chance.randrange(len(ids))))
        elif roll < 0.3 and known:
            memory.facts.change("ana", chance.choice(known).id, pinned=chance.random() < 0.5)
        else:
            text = chance.choice([CELLO, LEEDS, METRIC, f"I have {step} cats. {PEANUTS}"])
            message = said(text, timestamp=chance.randrange(10**9))
            ids += memory.add("ana", f"s{step}", [message], wait=True).ids
        if chance.random() < 0.6:
            user = memory.user_row("ana")
            with memory.log.read() as db:
                stored = facts.all_of(db, user)
            assert sorted(kept.of(user).rows) == sorted(stored)
            assert {row.message for row in stored} <= set(ids)


def test_an_erased_fact_leaves_the_cache_of_a_user_with_too_many(memory, monkeypatch):
    monkeypatch.setattr(cache, "_MAX_FACTS_OF_A_USER", 1)
    tell(memory, METRIC, session="first")
    tell(memory, PEANUTS, session="second")
    assert recalled(memory) == {METRIC}
    memory.forget_session("ana", "first")
    assert recalled(memory) == {PEANUTS}


def test_stored_traits_are_those_of_the_text_even_after_it_is_reworded(memory):
    tell(memory, PEANUTS, LEEDS, "I moved to Ålesund with Björn in 2021.")
    memory.facts.change("ana", listed(memory)[LEEDS].id, text="I live in York.")
    cached = memory._recaller.facts.cache
    known = cached.of(memory.user_row("ana")).described
    assert len(known) == 3
    for text, (vector, stored, *_) in known.items():
        [fresh] = traits_of(cached.model, [text], vector[None])
        assert (stored.terms, stored.names) == (fresh.terms, fresh.names)
        assert stored[:2] == pytest.approx(fresh[:2], abs=0.005)
