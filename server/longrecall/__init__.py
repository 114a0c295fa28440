"""Long-term memory for assistants."""

import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from longrecall.client import AsyncClient, Client
    from longrecall.errors import LongrecallError
    from longrecall.importers import import_files
    from longrecall.memory import Memory
    from longrecall.messages import Message
    from longrecall.results import Hit, Recall

__version__ = "0.2.0"

__all__ = [
    "AsyncClient",
    "Client",
    "Hit",
    "LongrecallError",
    "Memory",
    "Message",
    "Recall",
    "import_files",
]

# Each is imported when it is first used, so that a client never loads the model or the stores.
_MODULES = {
    "AsyncClient": "client",
    "Client": "client",
    "Hit": "results",
    "LongrecallError": "errors",
    "Memory": "memory",
    "Message": "messages",
    "Recall": "results",
    "import_files": "importers",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'longrecall' has no attribute {name!r}")
        module = f"longrecall.{_MODULES[name]}"
        if not importlib.util.find_spec(module):
            raise ImportError(
                f"{name} runs the stores and the model in this process, and only the light "
                "package longrecall-client is installed. Call a server with Client, or install "
                "the whole of longrecall: `pip install .` at the root of its repository."
            )
        return getattr(importlib.import_module(module), name)

    def __dir__() -> list[str]:
        return __all__
