import functools
import os
import threading
from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from longrecall import fields
from longrecall.memory import Memory
from longrecall.settings import DEFAULT_MODEL
from longrecall_embeddings import load_encoder
from tests.backends import *  # noqa: F403 (fixtures)
from tests.serving import serving

hypothesis_settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("quick")

load_once = functools.cache(load_encoder)


_QUICK = (
    *("text/", "prompt/", "formats/", "client/", "test_f", "chat/test_s"),
    *("ranking/test_finding_in", "facts/test_finding", "facts/test_recalling"),
)


def pytest_collection_modifyitems(items):
    """Beside those that are marked, PostgreSQL and the tests of stores and servers are slow."""
    for item in items:
        if "postgresql" in item.name or not item.nodeid.removeprefix("tests/").startswith(_QUICK):
            item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_outside():
    for name in list(os.environ):
        if name.startswith("LONGRECALL_") and not name.startswith("LONGRECALL_TEST_"):
            del os.environ[name]


@pytest.fixture(scope="session")
def encoder():
    """The very one that memories with the default model use."""
    return load_once(DEFAULT_MODEL, "auto")


@pytest.fixture(scope="session", autouse=True)
def _each_model_loaded_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("longrecall.memory.open.load_encoder", load_once)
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


@pytest.fixture
def clock(monkeypatch):
    """Moves the time that expiry sees forward by so many hours."""
    real, ahead = fields.time.time_ns, [0]

    class Time:
        @staticmethod
        def time_ns():
            return real() + ahead[0]

    def advance(hours):
        ahead[0] += int(hours * 3600e9)

    monkeypatch.setattr(fields, "time", Time)
    return advance


@pytest.fixture
def stalled_model(encoder, monkeypatch):
    """A `with` block in which no passage is embedded. Its event is set once one is waiting.

    `then` embeds the passages from the end of the block on.
    """

    @contextmanager
    def stalled(then=lambda texts: type(encoder).encode_passages(encoder, texts)):
        reached, released = threading.Event(), threading.Event()

        def encode_later(texts):
            reached.set()
            released.wait()
            return then(texts)

        monkeypatch.setitem(vars(encoder), "encode_passages", encode_later)
        try:
            yield reached
        finally:
            released.set()

    return stalled
