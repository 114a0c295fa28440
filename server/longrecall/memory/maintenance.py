"""Work on a memory as a whole: another model, a new index, a backup, a smaller log."""

import shutil
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from longrecall.errors import SetupError
from longrecall.folder import DataFolder, replace_durably
from longrecall.log import backlog, compacting, copying, meta, open_log
from longrecall.log.opening import connect
from longrecall.log.schema import Queue
from longrecall.log.sqlite import SqliteLog
from longrecall.memory.memory import Memory
from longrecall.memory.moving import refuse_second_log
from longrecall.memory.stores import open_stores
from longrecall.settings import Settings

Progress = Callable[[str, int, int], None]
"""Called with the name of a step, how much of it is done, and how much there is."""

_POLL_SECONDS = 0.25


def reindex(settings: Settings, progress: Progress) -> None:
    """Rebuilds the index, embedding anew if the model is another. Run it again to resume."""
    with open_stores(settings, reindexing=True) as stores, Memory(settings, stores) as memory:
        total, uncut = memory.status().messages, 1
        while uncut:
            with stores.log.read() as db:
                uncut = backlog.count(db, Queue.UNCUT)
            progress("Cutting passages", total - uncut, total)
            time.sleep(_POLL_SECONDS if uncut else 0)
        with stores.log.write() as db:
            meta.put(db, "changing_model", None)
        while (status := memory.status()).pending:
            progress("Embedding", total - status.pending, total)
            time.sleep(_POLL_SECONDS)
        progress("Embedding", total, total)
        page, done = memory.users(), 0
        while True:
            for user in page.users:
                memory.indexer.repair(user.id)
                progress("Indexing", done := done + user.messages, total)
            if page.next is None:
                return
            page = memory.users(after=page.next)


def backup(settings: Settings, destination: Path) -> int:
    """Makes `destination` a data folder with all that the memory holds, even while it is served.

    Returns the number of messages in it.
    """
    source, folder = DataFolder(settings.data), DataFolder(destination)
    if not settings.database_url and not source.log.exists():
        raise SetupError(f"{settings.data} holds no memory. Name the data folder with --data.")
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise SetupError(f"{destination} is not an empty folder. Name a new one for the backup.")
    # As long as this is all that the destination holds, it is refused as a data folder.
    folder.unfinished.mkdir(parents=True, mode=0o700)
    draft = folder.unfinished / folder.log.name
    with closing(connect(settings)) as log, closing(SqliteLog(draft)) as copy:
        count = copying.back_up(log, copy)
        if not copy.scrub():
            raise SetupError(f"Another program has {draft} open. Close it, and back up again.")
    replace_durably(draft, folder.log)
    shutil.rmtree(folder.unfinished)
    folder.create()
    return count


def compact(settings: Settings) -> None:
    """Gives the space of erased data back to the file system."""
    with DataFolder(settings.data).held():
        refuse_second_log(settings)
        with closing(open_log(settings)) as log:
            log.attach(alone=True)
            compacting.compact(log)
