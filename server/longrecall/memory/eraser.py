"""Forgets: at once from every answer, and right behind from every file."""

import time
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import Connection

from longrecall.errors import Unavailable
from longrecall.fields import now
from longrecall.log import Log, erasure, sessions, users
from longrecall.log.erasure import Erased, Erasure
from longrecall.log.users import Owner
from longrecall.memory.indexer import Indexer
from longrecall.memory.pace import Pace, Worker

# Deletions often come in runs, and one wipe serves them all.
_SECONDS_BETWEEN_WIPES = 10
_SESSIONS_A_TURN = 100


class Eraser:
    def __init__(self, log: Log, indexer: Indexer, pace: Pace) -> None:
        self._log = log
        self._indexer = indexer
        self._pace = pace
        self._next_wipe = 0.0
        self._worker = Worker("Erasure", self._step, rest=1.0)
        self.start = self._worker.start

    def stop(self) -> None:
        self._worker.stop()
        # What cannot be wiped now stays noted in the log for the next start.
        with suppress(Unavailable):
            self._expire_all()
            self.wipe()

    def erase_message(self, user: str, id: str) -> int:
        return self._erase(user, lambda db, owner: erasure.erase_message(db, owner, id))

    def erase_session(self, user: str, session: str) -> int:
        return self._erase(user, lambda db, owner: erasure.erase_sessions(db, owner, [session]))

    def erase_user(self, user: str) -> int:
        with self._indexer.lock(user), self._log.write(user) as db:
            return erasure.erase_user(db, user)

    def without_expired(self, user: str) -> Owner | None:
        """The user as the log has them once their expired sessions are erased."""
        while True:
            with self._log.read() as db:
                owner = users.find(db, user)
            if owner is None or owner.expires is None or owner.expires > now():
                return owner
            self._erase(user, _erase_expired)

    def wipe(self) -> None:
        """Removes the traces of all that has been deleted so far from the index and the log."""
        with self._log.claim("wipe") as claimed:
            with self._log.read() as db:
                pending = erasure.pending(db) if claimed else []
            if not pending:
                return
            self._next_wipe = time.monotonic() + _SECONDS_BETWEEN_WIPES
            ids, wiping = [each.id for each in pending], [each for each in pending if each.wipes]
            try:
                for user in _users_of(pending):
                    self._indexer.repair(user)
                self._indexer.purge(_users_of(wiping), self._pace.give_way)
                with self._log.write() as db:
                    erasure.mark_purged(db, ids)
            finally:
                # The text is in the log, so that is wiped even while the index is out of reach.
                if not wiping or self._log.scrub():
                    with self._log.write() as db:
                        erasure.mark_scrubbed(db, ids)

    def _step(self) -> bool:
        self._expire_all()
        if time.monotonic() >= self._next_wipe:
            self.wipe()
        return False

    def _expire_all(self) -> None:
        with self._log.read() as db:
            due = sessions.users_with_expired(db, now())
        for user in due:
            self.without_expired(user)

    def _erase(self, user: str, erase: Callable[[Connection, Owner], Erased | None]) -> int:
        with self._indexer.lock(user):
            with self._log.write(user) as db:
                owner = users.find(db, user)
                erased = erase(db, owner) if owner else None
            if owner and erased:
                self._indexer.publish(owner, erased.change)
        return erased.messages if erased else 0


def _users_of(erasures: list[Erasure]) -> set[str]:
    return {each.user for each in erasures if each.user}


def _erase_expired(db: Connection, owner: Owner) -> Erased | None:
    expired = sessions.expired(db, owner.number, now())[:_SESSIONS_A_TURN]
    return erasure.erase_sessions(db, owner, expired)
