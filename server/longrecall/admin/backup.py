"""Copies a memory into a new data folder, even while it is served."""

import shutil
from contextlib import closing
from pathlib import Path

from longrecall.errors import SetupError
from longrecall.folder import DataFolder, replace_durably
from longrecall.log.copy import back_up
from longrecall.log.open import connect
from longrecall.log.sqlite import SqliteLog
from longrecall.settings import Settings


def backup(settings: Settings, destination: Path) -> int:
    """Returns the number of messages in the copy."""
    source, folder = DataFolder(settings.data), DataFolder(destination)
    if not settings.database_url and not source.log.exists():
        raise SetupError(f"{settings.data} holds no memory. Name the data folder with --data.")
    if not settings.database_url:
        source.refuse_unless_ours()
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise SetupError(f"{destination} is not an empty folder. Name a new one for the backup.")
    # As long as this is all that the destination holds, it is refused as a data folder.
    folder.unfinished.mkdir(parents=True, mode=0o700)
    draft = folder.unfinished / folder.log.name
    with closing(connect(settings)) as log, closing(SqliteLog(draft)) as copy:
        count = back_up(log, copy)
        if not copy.scrub():
            raise SetupError(f"Another program has {draft} open. Close it, and back up again.")
    replace_durably(draft, folder.log)
    shutil.rmtree(folder.unfinished)
    folder.create()
    return count
