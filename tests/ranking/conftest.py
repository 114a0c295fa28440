import pytest

from longrecall.evaluation.trial import Trial
from tests.ranking import chatter


class Person:
    def __init__(self, trial, messages):
        self.memory, self.user = trial.memory, trial.store(messages)

    def search(self, query, **options):
        return self.memory.search(self.user, query, **{"now": chatter.NOW, **options})

    def recall(self, query, **options):
        return self.memory.recall(self.user, query, **{"now": chatter.NOW, **options})

    def first(self, query, **options):
        return self.search(query, **options)[0].text

    def recalled(self, query, **options):
        return [hit.text for hit in self.recall(query, **options).recalled]


@pytest.fixture(scope="package")
def trial():
    """One real memory for all these tests, which embeds the busy history once."""
    with Trial.open(None, None) as trial:
        yield trial


@pytest.fixture(scope="package")
def person(trial):
    """Makes a user whose history is these messages and no others."""
    return lambda *sessions: Person(trial, [message for each in sessions for message in each])


@pytest.fixture(scope="package")
def busy_person(person):
    background = chatter.busy()
    return lambda *sessions: person(background, *sessions)
