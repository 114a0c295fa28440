"""The cached facts are those of the log, whether they were read whole or only extended."""

import random

import pytest

from longrecall.facts.store import cache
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
