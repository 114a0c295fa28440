"""Keeps the passages that recalls have read, each with its neighbours, so that they are read once.

What is kept of a user holds for one revision. A commit of this process carries it over to the next,
less the sessions that it adds to. Any other change of the revision drops it.
"""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from longrecall.log import Log, passages
from longrecall.log.users import UserRow
from longrecall.text.passages import Change, Passage
from longrecall.text.records import Candidate

_MAX_BYTES = 48 * 1024 * 1024
_OBJECT_BYTES = 2400
"""What a passage takes beside its text, terms and tags, with a vector of the usual size."""


@dataclass
class _Kept:
    version: tuple[int, int]
    """The user's number and revision."""
    passages: dict[int, Candidate] = field(default_factory=dict)
    around: dict[int, list[int]] = field(default_factory=dict)
    """The ids of a passage and its neighbours, for each passage whose neighbours are all here."""
    by_session: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    size: int = _OBJECT_BYTES

    def add(self, wanted: Iterable[int], read: Mapping[int, Candidate]) -> None:
        for id, each in read.items():
            if self.passages.setdefault(id, each) is each:
                self.by_session[each.passage.session].append(id)
                self.size += _size_of(each.passage)
        before = {id: each.passage.previous or 0 for id, each in read.items()}
        after = {previous: id for id, previous in before.items()}
        for id in before.keys() & wanted:
            self.around[id] = near = [id]
            for step in before, after:
                reached = id
                for _ in range(passages.REACH):
                    if (reached := step.get(reached, 0)) not in before:
                        break
                    near.append(reached)

    def drop(self, session: str) -> None:
        for id in self.by_session.pop(session, ()):
            self.around.pop(id, None)
            self.size -= _size_of(self.passages.pop(id).passage)


class NeighbourCache:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._users = OrderedDict[str, _Kept]()
        self._size = 0
        self._lock = threading.Lock()

    def around(self, user: UserRow, ids: Collection[int]) -> list[Candidate]:
        """Returns those of these passages that are this user's, with their neighbours."""
        return list(self._read(user, ids, neighbours=True).values())

    def with_ids(self, user: UserRow, ids: Collection[int]) -> dict[int, Candidate]:
        """Returns them alone. Their neighbours are read too, since most are asked for next."""
        found = self._read(user, ids, neighbours=False)
        return {id: found[id] for id in ids if id in found}

    def _read(
        self, user: UserRow, ids: Collection[int], *, neighbours: bool
    ) -> dict[int, Candidate]:
        version = user.number, user.revision
        with self._lock:
            kept = self._take(user.id)
            if not kept or kept.version != version:
                kept = _Kept(version)
            self._put(user.id, kept)
            missing = [id for id in ids if id not in kept.around]
            known = kept.around.keys() & ids
            wanted = set().union(*map(kept.around.__getitem__, known)) if neighbours else known
            found = {id: kept.passages[id] for id in wanted}
        if missing:
            with self._log.read() as db:
                read = {p.id: Candidate.of(p) for p in passages.around(db, user, missing)}
            found |= read
            with self._lock:
                # After a commit or an erasure meanwhile, what was read may be out of date.
                if self._users.get(user.id) is kept and kept.version == version:
                    self._take(user.id)
                    kept.add(missing, read)
                    self._put(user.id, kept)
        return found

    def follow(self, user: UserRow, change: Change) -> None:
        """Follows the commit that raised `user.revision` by one."""
        with self._lock:
            kept = self._take(user.id)
            if kept and kept.version == (user.number, user.revision) and not change.removed:
                for session in {passage.session for passage in change.added}:
                    kept.drop(session)
                kept.version = user.number, user.revision + 1
                self._put(user.id, kept)

    def drop(self, user: str) -> None:
        with self._lock:
            self._take(user)

    def _take(self, user: str) -> _Kept | None:
        if kept := self._users.pop(user, None):
            self._size -= kept.size
        return kept

    def _put(self, user: str, kept: _Kept) -> None:
        self._users[user] = kept
        self._size += kept.size
        while self._size > _MAX_BYTES:
            self._take(next(iter(self._users)))


def _size_of(passage: Passage) -> int:
    return _OBJECT_BYTES + len(passage.text) + len(passage.words) + len(passage.tags)
