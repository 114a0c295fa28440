import pytest

from longrecall.facts.model_cache import fact_model_for


@pytest.fixture(scope="session")
def fact_model(encoder):
    return fact_model_for(encoder)
