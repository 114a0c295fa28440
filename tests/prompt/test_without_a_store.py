"""A prompt is built from plain values."""

import itertools

from longrecall.messages import Entry, SortKey, StoredMessage
from longrecall.prompt import budget
from longrecall.prompt.groups import groups_of
from longrecall.prompt.strategies import strategy_config
from longrecall.requests import RecallRequest


def endless_session():
    """Newest first. It ends with a question."""
    for number in itertools.count(10**6, -1):
        role = "assistant" if number % 2 else "user"
        message = StoredMessage(role=role, content="Ok.", id=str(number), session="s", timestamp=0)
        yield Entry(SortKey(0, number), message)


def planned(**fields):
    config = strategy_config(RecallRequest(**fields))
    groups = budget.enough_groups(config, groups_of(endless_session(), image_tokens=0))
    return len(groups), budget.with_window(budget.begin(config, [], groups))


def test_only_one_message_more_is_loaded_than_a_window_shows():
    loaded, prompt = planned(strategy="window", recent=5)
    assert (loaded, prompt.ids) == (6, [str(10**6 - back) for back in (4, 3, 2, 1, 0)])


def test_only_one_message_more_is_loaded_than_the_budget_holds():
    loaded, prompt = planned(strategy="truncate", budget=63)
    assert (loaded, len(prompt.ids), prompt.tokens) == (11, 9, 57)
