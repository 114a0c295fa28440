"""Keeps the index in step with the log.

A commit is passed on to the index at once. If that fails, or another replica made the commit, or
the index was lost, the user's revision in the log is not the one noted here, and the next search
repairs their part of the index before it answers.
"""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

from longrecall.errors import Unavailable
from longrecall.index import Index, NoRoom, PointCounts, Search, scan
from longrecall.log import Log, erasure, passages, users
from longrecall.log.users import UserRow
from longrecall.store.locks import UserLocks
from longrecall.store.neighbours import NeighbourCache
from longrecall.text.passages import Change, Filter, Passage

logger = logging.getLogger(__name__)

_REFILL_PAGE = 1000
_TRUST_SECONDS = 60
_OUTAGE_SECONDS = 2


class Indexer:
    def __init__(self, log: Log, index: Index) -> None:
        self._log = log
        self._index = index
        self.lock = UserLocks()
        """Held from before a commit until it is published, so changes arrive in their order."""
        self.neighbours = NeighbourCache(log)
        self._revisions: dict[int, int] = {}
        self._trust_ends = 0.0
        self._outage_ends = 0.0

    def publish(self, row: UserRow, change: Change) -> None:
        """Follows the commit that raised `row.revision` by one. A failure is repaired later."""
        self.neighbours.follow(row, change)
        if time.monotonic() < self._outage_ends:
            return
        with suppress(Unavailable), self._watched():
            self._index.remove(row.id, change.removed)
            self._add(row.id, change.added)
            if self._revisions.get(row.number) == row.revision:
                self._revisions[row.number] = row.revision + 1

    def search(self, row: UserRow, searches: Sequence[Search]) -> list[list[int]]:
        try:
            return self._search(row, searches)
        except NoRoom:
            with self._log.read() as db:
                return scan(passages.pages(db, row), searches)

    def _search(self, row: UserRow, searches: Sequence[Search]) -> list[list[int]]:
        """Searches the index, after repairing it if it lacks an acknowledged message."""
        if time.monotonic() > self._trust_ends:
            self._revisions, self._trust_ends = {}, time.monotonic() + _TRUST_SECONDS
        with self._watched():
            while True:
                trusted = self._revisions
                self._catch_up(row, trusted)
                found = self._index.search(row.id, searches)
                if _looks_emptied(row, searches, found):
                    self.repair(row.id)
                    found = self._index.search(row.id, searches)
                # Otherwise the index failed meanwhile, and may have been emptied under this search.
                if trusted is self._revisions:
                    return found

    def clean(
        self, changed: Collection[str], erased: Collection[str], pause: Callable[[], None]
    ) -> None:
        """Removes surplus points of `changed` users, and their traces too for `erased` ones."""
        for user in changed:
            self.neighbours.drop(user)
        for user in changed:
            with suppress(NoRoom):
                self.repair(user)
        with suppress(NoRoom), self._watched():
            self._index.purge(erased, pause)

    def check(self) -> None:
        with self._watched():
            self._index.check()

    def _catch_up(self, row: UserRow, trusted: dict[int, int]) -> None:
        if trusted.get(row.number, -1) >= row.revision:
            return
        with self.lock(row.id):
            with self._log.read() as db:
                latest = users.numbered(db, row.number)
                # A point too many would hide a missing one from the counts.
                doubtful = erasure.may_be_pending(db, row.id)
                newest = passages.newest_id(db, row)
            if latest and trusted.get(row.number) != latest.revision:
                due = PointCounts(latest.passages, latest.embedded)
                # An index from an earlier day may have as many points, but not the newest.
                if (
                    doubtful
                    or self._index.count_points(row.id) != due
                    or (newest and not self._index.holds(row.id, newest))
                ):
                    self.repair(row.id)
                trusted[row.number] = latest.revision

    def repair(self, user: str) -> None:
        """Makes a user's part of the index what the log says."""
        with self.lock(user), self._watched():
            row, surplus, missing = self._differences(user)
            self._index.remove(user, surplus)
            for start in range(0, len(missing), _REFILL_PAGE):
                with self._log.read() as db:
                    page = passages.with_ids(db, row, missing[start : start + _REFILL_PAGE])
                self._add(user, page)

    def _add(self, user: str, added: Sequence[Passage]) -> None:
        self._index.add(user, added)
        if added and self._log.shared:
            # Another replica may have erased them meanwhile, and found nothing yet to remove.
            with self._log.read() as db:
                self._index.remove(user, passages.gone(db, [passage.id for passage in added]))

    def _differences(self, user: str) -> tuple[UserRow, list[int], list[int]]:
        """Returns the user's row, the surplus points, and the passages that the index lacks."""
        # The index is read first, so that whatever it has and the log lacks is really deleted.
        held = self._index.inventory(user)
        with self._log.read() as db:
            row = users.find(db, user) or UserRow(user)
            due = passages.inventory(db, row)
        surplus = [id for id, embedded in held.items() if embedded > due.get(id, -1)]
        return row, surplus, [id for id, embedded in due.items() if held.get(id) != embedded]

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            if time.monotonic() > self._outage_ends:
                logger.warning("%s", error)
            # Writes do not wait for an index that has just failed.
            self._revisions, self._outage_ends = {}, time.monotonic() + _OUTAGE_SECONDS
            raise


def _looks_emptied(row: UserRow, searches: Sequence[Search], found: list[list[int]]) -> bool:
    """Whether a server has lost points: an unfiltered search by meaning should fill its limit."""
    return any(
        len(ids) < min(search.limit, row.embedded)
        for search, ids in zip(searches, found, strict=True)
        if search.filter == Filter() and not isinstance(search.by, dict)
    )
