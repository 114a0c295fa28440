"""A server with a language model behind it, which a user's program finds by its variables."""

import gc
import os
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path

from longrecall import Memory
from tests.integrations.model import language_model
from tests.serving import serving


@contextmanager
def live(settings, monkeypatch):
    """Gives the server's URL, and the language model."""
    with language_model() as llm:
        settings = settings.model_copy(
            update={"llm_url": llm.url, "llm_model": "chat", "anthropic_url": llm.url}
        )
        with Memory.open(settings) as memory, serving(memory) as server:
            variables = {
                "LONGRECALL_URL": server.url,
                "LONGRECALL_API_KEY": server.key,
                "LONGRECALL_DATA": str(settings.data),
                "OPENAI_BASE_URL": llm.url,
                "OPENAI_API_KEY": "unused",
                "OPENAI_AGENTS_DISABLE_TRACING": "1",
                "ANTHROPIC_BASE_URL": llm.url.removesuffix("/v1"),
                "ANTHROPIC_API_KEY": "unused",
                "LANGSMITH_TRACING": "false",
                "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            }
            for name, value in variables.items():
                monkeypatch.setenv(name, value)
            # Short examples leave their clients open, as a program may do until it exits.
            with warnings.catch_warnings(action="ignore", category=ResourceWarning):
                yield server.url, llm
                gc.collect()
