import asyncio
import uuid

import pytest

from longrecall import Memory
from tests.integrations.model import answer, language_model
from tests.serving import serving


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    """The tests share it, and each has a user of its own."""
    with Memory.open(tmp_path_factory.mktemp("data")) as memory:
        yield memory


@pytest.fixture(scope="module")
def server(memory):
    with serving(memory) as server:
        yield server


@pytest.fixture(scope="module")
def _model():
    with language_model() as llm, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", llm.url)
        patch.setenv("OPENAI_API_KEY", "unused")
        patch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
        patch.setenv("LANGSMITH_TRACING", "false")
        yield llm


@pytest.fixture
def llm(_model):
    _model.requests.clear()
    _model.answer = answer
    return _model


@pytest.fixture(scope="module")
def run(_model):
    """Runs a coroutine. There is one loop, since the frameworks keep their clients."""
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture
def user():
    return uuid.uuid4().hex
