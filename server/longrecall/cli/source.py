"""Opens a command's memory: through a server if there is one, else in this process."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from longrecall.errors import SetupError

if TYPE_CHECKING:
    from longrecall.interface import MemoryVerbs
    from longrecall.settings import Settings


@contextmanager
def opened(url: str | None, data: str | None, *, create: bool = False) -> Iterator["MemoryVerbs"]:
    from longrecall.cli.shared_server import lease
    from longrecall.client import Client
    from longrecall.client.address import chosen_url
    from longrecall.folder import DataFolder
    from longrecall.settings import Settings

    folder = DataFolder(Settings.load_only(data=data).data)
    if url := chosen_url(url, data):
        with Client(url, data=data) as client:
            yield client
    elif folder.server_url():
        with lease(folder), Client(data=folder.path) as client:
            yield client
    else:
        settings = Settings.load(data=data)
        if not create:
            require_memory(settings)
        from longrecall.memory import Memory
        from longrecall.memory.open import as_last_served

        with Memory.open(as_last_served(settings)) as memory:
            yield memory


def require_memory(settings: "Settings") -> None:
    from longrecall.folder import DataFolder

    if not settings.database_url and not DataFolder(settings.data).log.exists():
        raise SetupError(
            f"{settings.data} holds no memory. Name its folder with --data or its server with "
            "--url, or begin one with `longrecall import` or `longrecall serve`."
        )
