"""Rebuilds the index, and embeds everything again if the model is another."""

import time
from collections.abc import Callable

from longrecall.log import backlog, meta
from longrecall.log.schema import Queue
from longrecall.memory.memory import Memory
from longrecall.memory.open import open_stores
from longrecall.settings import Settings

Progress = Callable[[str, int, int], None]
"""Called with the name of a step, how much of it is done, and how much there is."""

_POLL_SECONDS = 0.25


def reindex(settings: Settings, progress: Progress) -> None:
    """If it is interrupted, another run goes on where it stopped."""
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
