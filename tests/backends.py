"""Which stores the tests run on."""

import pytest

from longrecall.settings import Settings

__all__ = ["settings"]


@pytest.fixture
def settings(tmp_path):
    return Settings(data=tmp_path / "data")
