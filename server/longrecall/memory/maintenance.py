"""Work on a memory as a whole: another model, a new index, a backup."""

import itertools
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from longrecall.errors import SetupError
from longrecall.folder import DataFolder
from longrecall.log import Log, appending, copying, facts, messages, open_log, users
from longrecall.memory.memory import Memory
from longrecall.memory.stores import open_stores
from longrecall.memory.writer import Writer
from longrecall.settings import Settings

Progress = Callable[[str, int, int], None]
"""Called with the name of a step, how much of it is done, and how much there is."""

_MESSAGES_A_TURN = 500


def reindex(settings: Settings, progress: Progress) -> None:
    """Rebuilds the index, embedding anew if the model is another. Run it again to resume."""
    with open_stores(settings, reindexing=True) as stores, Memory(settings, stores) as memory:
        total = memory.status().messages
        for done in itertools.count(step=_MESSAGES_A_TURN):
            if not _recut_some(stores.log, memory.writer):
                break
            progress("Cutting passages", min(done + _MESSAGES_A_TURN, total), total)
        while (status := memory.status()).pending:
            progress("Embedding", total - status.pending, total)
            time.sleep(0.25)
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
    # It gets its name only once it is whole.
    draft = DataFolder(destination / "unfinished")
    with folder.held():
        draft.create()
        with (
            closing(open_log(settings)) as log,
            closing(open_log(Settings(data=draft.path))) as copy,
        ):
            count = copying.copy(log, copy)
            with copy.write() as db:
                # The original's index runs ahead of this copy, and must never be taken for its own.
                facts.put(db, "identity", uuid.uuid4())
        draft.log.replace(folder.log)
        draft.path.rmdir()
    return count


def _recut_some(log: Log, writer: Writer) -> bool:
    with log.write() as db:
        if (after := facts.get(db, "recutting_after")) is None:
            return False
        entries = messages.by_arrival(db, int(after), _MESSAGES_A_TURN)
        runs = itertools.groupby(entries, lambda each: (each[0], each[1].message.session))
        for (number, session), run in runs:
            cut = [(m.id, m, place, writer.drafts_of(m)) for _, (place, m) in run]
            if owner := users.numbered(db, number):
                appending.add_passages(db, number, session, owner.last_key, cut)
        facts.put(db, "recutting_after", entries[-1][1].place.arrival if entries else None)
        if not entries:
            appending.put_all_in_order(db)
    return True
