import pytest

from longrecall.facts import FactModel


@pytest.fixture(scope="session")
def fact_model(encoder):
    return FactModel.fit(encoder)
