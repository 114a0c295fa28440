import functools
import os

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from longrecall.memory import Memory
from longrecall.settings import DEFAULT_MODEL
from longrecall_embeddings import load_encoder
from tests.backends import *  # noqa: F403 (fixtures)
from tests.serving import serving

hypothesis_settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_outside():
    for name in list(os.environ):
        if name.startswith("LONGRECALL_") and not name.startswith("LONGRECALL_TEST_"):
            del os.environ[name]


@pytest.fixture(scope="session")
def encoder():
    return load_encoder(DEFAULT_MODEL)


@pytest.fixture(scope="session", autouse=True)
def _each_model_loaded_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("longrecall.memory.stores.load_encoder", functools.cache(load_encoder))
        yield


@pytest.fixture
def memory(settings):
    """An empty memory on real stores, with the real model."""
    with Memory.open(settings) as memory:
        yield memory


@pytest.fixture
def server(memory):
    """`memory`, served on a port: `.url`, `.key`, and `.http`, a client with the admin key."""
    with serving(memory) as server:
        yield server
