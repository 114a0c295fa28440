"""Deletes messages, sessions and users at once, then wipes their traces from the files."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection

from longrecall.errors import Unavailable
from longrecall.facts.store import changes
from longrecall.facts.store.cache import FactCache
from longrecall.fields import now
from longrecall.jobs.priority import PriorityGate
from longrecall.jobs.runner import Job
from longrecall.log import Log, erasure, messages, removals, sessions, titles, users
from longrecall.log.erasure import Erasure
from longrecall.log.users import UserRow
from longrecall.store.committer import Committer
from longrecall.store.indexer import Indexer
from longrecall.text.passages import Change

# Deletions often come in runs, and one wipe serves them all.
_SECONDS_BETWEEN_WIPES = 10
_SESSIONS_A_TURN = 100

_Erase = Callable[[Connection, UserRow], int | None]


class Eraser(Job):
    def __init__(
        self,
        log: Log,
        committer: Committer,
        indexer: Indexer,
        facts: FactCache,
        priority: PriorityGate,
    ) -> None:
        super().__init__()
        self._log = log
        self._committer = committer
        self._indexer = indexer
        self._facts = facts
        self._priority = priority
        self._next_wipe = 0.0

    def finish(self) -> None:
        # What cannot be wiped now stays noted in the log for the next start.
        with suppress(Unavailable):
            while self._remove_some():
                pass
            self.wipe()

    def erase_message(self, user: str, id: str) -> int:
        return self._erase(user, lambda db, row: erasure.erase_messages(db, row, [id]))

    def erase_all(self, user: str, ids: Collection[str]) -> int:
        """Erases these messages, facts and titles in one commit."""
        return self._erase(user, partial(_erase_all, ids))

    def erase_session(self, user: str, id: str) -> int:
        return self._erase(user, lambda db, row: erasure.erase_sessions(db, row, [row.hash(id)]))

    def erase_user(self, user: str) -> int:
        with self._committer.transaction(user, essential=True) as transaction:
            count = erasure.erase_user(transaction.db, user)
        self.wake()
        return count

    def up_to_date(self, id: str) -> UserRow:
        """Returns the user's row, after removing all that they deleted or that has expired."""
        while True:
            with self._log.read() as db:
                user = users.find(db, id) or UserRow(id)
            if user.removing:
                self._committer.remove_some(id)
            elif user.expires is not None and user.expires <= now():
                self._erase(id, _erase_expired)
            else:
                return user

    def wipe(self) -> None:
        """Removes the traces of all that has been deleted so far from the index and the log."""
        with self._log.claim("wipe") as claimed:
            with self._log.read() as db:
                pending = erasure.pending(db) if claimed else []
                busy = removals.users_with_any(db) if pending else set()
            if not (ready := [e for e in pending if not e.sweeps and e.user_number not in busy]):
                return
            self._next_wipe = time.monotonic() + _SECONDS_BETWEEN_WIPES
            for each in ready:
                self._facts.drop(each.user_number)
            ids, wiping = [each.id for each in ready], [each for each in ready if each.wipes]
            try:
                self._indexer.clean(_users_of(ready), _users_of(wiping), self._priority.give_way)
                with self._log.write(essential=True) as db:
                    erasure.mark_purged(db, ids)
            finally:
                # The text is in the log, so that is wiped even while the index is out of reach.
                if self._log.scrub():
                    with self._log.write(essential=True) as db:
                        erasure.mark_scrubbed(db, ids)
                else:
                    self._next_wipe = 0.0

    def step(self) -> bool:
        more = self._remove_some()
        if time.monotonic() >= self._next_wipe:
            self.wipe()
        return more

    def _remove_some(self) -> bool:
        """Takes one short step for each user, so that a large deletion holds up no small one."""
        with self._log.read() as db:
            swept = erasure.sweeping(db)
            numbers = removals.users_with_any(db) | set(sessions.users_with_expired(db, now()))
            living = [user for number in numbers if (user := users.numbered(db, number))]
        for each in swept:
            self._priority.give_way()
            with self._log.write(each.user or "", essential=True) as db:
                erasure.sweep(db, each)
        for user in living:
            self._priority.give_way()
            if user.removing:
                self._committer.remove_some(user.id)
            else:
                self._erase(user.id, _erase_expired)
        return bool(swept or living)

    def _erase(self, user: str, erase: _Erase) -> int:
        """Commits the deletion, and carries out as much of it as one step can."""
        with self._committer.after_removals(user, essential=True) as transaction:
            db, row = transaction.db, transaction.user
            if (count := erase(db, row)) is not None:
                transaction.change = Change(removed=removals.step(db, row))
        return count or 0


def _users_of(erasures: list[Erasure]) -> set[str]:
    return {each.user for each in erasures if each.user}


def _erase_all(ids: Collection[str], db: Connection, user: UserRow) -> int | None:
    rows = messages.rows_by_id(db, user, list(ids))
    count = changes.erase(db, user, ids, leaving={row.sequence for row in rows.values()})
    count += titles.erase(db, user, ids)
    return count + (erasure.erase_messages(db, user, rows) or 0) or None


def _erase_expired(db: Connection, user: UserRow) -> int | None:
    return erasure.erase_sessions(db, user, sessions.expired(db, user, now(), _SESSIONS_A_TURN))
