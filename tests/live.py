"""A server with a language model behind it, which a user's program finds by its variables."""

import gc
import os
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path

from longrecall import Memory
from tests.serving import serving
from tests.upstream import upstream


@contextmanager
def live(settings, monkeypatch):
    """Gives the server's URL, and the language model."""
    with upstream() as llm:
        settings = settings.model_copy(update={"llm_url": llm.url, "llm_model": "chat"})
        with Memory.open(settings) as memory, serving(memory) as server:
            variables = {
                "LONGRECALL_URL": server.url,
                "LONGRECALL_API_KEY": server.key,
                "LONGRECALL_DATA": str(settings.data),
                "OPENAI_BASE_URL": llm.url,
                "OPENAI_API_KEY": "unused",
                "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            }
            for name, value in variables.items():
                monkeypatch.setenv(name, value)
            # Short examples leave their clients open, as a program may do until it exits.
            with warnings.catch_warnings(action="ignore", category=ResourceWarning):
                yield server.url, llm
                gc.collect()
