import pytest

from longrecall.memory import Memory
from tests.chat.client import Client
from tests.upstream import upstream


@pytest.fixture
def client(settings):
    with upstream() as llm, Memory.open(settings.model_copy(update={"llm_url": llm.url})) as memory:
        yield Client(memory)
