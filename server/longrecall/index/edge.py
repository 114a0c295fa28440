"""The index in this process, on Qdrant Edge: up to 32 shards, by the user's hash."""

import shutil
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import qdrant_edge as edge

from longrecall.errors import Unavailable
from longrecall.index import placement
from longrecall.index.protocol import (
    MEANING,
    WORDS,
    IndexIdentity,
    NoRoom,
    PointCounts,
    Search,
    keywords_of,
    payload_of,
    vectors_of,
)
from longrecall.index.shard import Shard, delete_files, shards_in, was_closed_cleanly
from longrecall.text.passages import Filter, Passage

# Edge holds the GIL in every call, so calls are kept to a few milliseconds.
_POINTS_A_CALL = 32
_IDS_A_CALL = 5000
# Until it is flushed, Edge keeps a second copy of each change in memory.
_MAX_UNFLUSHED = 20_000
# Edge writes through memory maps, and on a full disk that kills the process.
_MIN_FREE_BYTES = 16 * 1024 * 1024


class EdgeIndex:
    def __init__(self, folder: Path, identity: IndexIdentity) -> None:
        self._folder = folder
        self._identity = identity
        self._lock = threading.RLock()
        self._open: dict[int, Shard] = {}
        self._closed: dict[int, Path] = {}
        self._freed_bytes = 0
        """What was discarded for want of room, and would be taken again by a refill."""
        for path in shards_in(folder):
            if was_closed_cleanly(path, identity):
                self._closed[int(path.stem)] = path
            else:
                delete_files(path)

    def add(self, user: str, passages: Sequence[Passage]) -> None:
        for embedded, mode in (False, edge.UpdateMode.InsertOnly), (True, edge.UpdateMode.Upsert):
            chosen = [passage for passage in passages if (passage.vector is not None) == embedded]
            for start in range(0, len(chosen), _POINTS_A_CALL):
                points = [
                    edge.Point(p.id, vectors_of(p, edge.SparseVector), payload_of(user, p))
                    for p in chosen[start : start + _POINTS_A_CALL]
                ]
                upsert = edge.UpdateOperation.upsert_points(points, update_mode=mode)
                self._update(user, upsert, len(points))

    def remove(self, user: str, ids: Sequence[int]) -> None:
        for start in range(0, len(ids), _IDS_A_CALL):
            doomed: list[Any] = list(ids[start : start + _IDS_A_CALL])
            self._update(user, edge.UpdateOperation.delete_points(doomed), len(doomed))

    def search(self, user: str, searches: Sequence[Search]) -> list[list[int]]:
        with self._using_that_of(user) as shard:
            return [_search(shard.points, user, search) for search in searches]

    def count_points(self, user: str) -> PointCounts:
        with self._using_that_of(user) as shard:
            return PointCounts(
                *(shard.points.count(edge.CountRequest(True, k)) for k in _kinds(user))
            )

    def holds(self, user: str, id: int) -> bool:
        with self._using_that_of(user) as shard:
            only = edge.Filter([edge.HasIdCondition({id})])
            return bool(shard.points.count(edge.CountRequest(True, only)))

    def inventory(self, user: str) -> dict[int, bool]:
        found: dict[int, bool] = {}
        for embedded, kind in zip((False, True), _kinds(user), strict=True):
            offset = None
            while True:
                request = edge.ScrollRequest(offset, _IDS_A_CALL, kind, with_payload=False)
                with self._using_that_of(user) as shard:
                    records, offset = shard.points.scroll(request)
                found |= dict.fromkeys(_ids(records), embedded)
                if offset is None:
                    break
        return found

    def purge(self, users: Collection[str], pause: Callable[[], None]) -> None:
        no_room = None
        with self._lock:
            numbers = {self._shard_of(user) for user in users}
        for number in numbers:
            try:
                self._rewrite(number, pause)
            except NoRoom as error:
                # That shard is discarded, which leaves no trace either. The others still have some.
                no_room = error
        if no_room:
            raise no_room

    def check(self) -> None:
        """A full disk is no outage, since searches then scan the log."""

    def close(self) -> None:
        for number in list(self._open):
            # One that cannot be saved, as on a full disk, is refilled after the next start.
            with suppress(Unavailable), self._using(number) as shard:
                shard.close_cleanly(self._identity)
                del self._open[number]

    def _update(self, user: str, operation: edge.UpdateOperation, points: int) -> None:
        with self._lock:
            with self._using(number := self._shard_of(user)) as shard:
                shard.update(operation, points)
                if placement.can_split(number):
                    self._split_if_full(number, shard)
            if sum(each.unflushed for each in self._open.values()) > _MAX_UNFLUSHED:
                fullest = max(self._open, key=lambda number: self._open[number].unflushed)
                with self._using(fullest) as shard:
                    shard.flush()

    def _split_if_full(self, number: int, shard: Shard) -> None:
        if (count := shard.points.info().points_count) <= placement.MAX_POINTS:
            return
        records, _ = shard.read(None, count)
        self._discard(number)
        for part, its_records in placement.spread(number, records):
            with self._using(part) as new:
                new.write(its_records)

    def _rewrite(self, number: int, pause: Callable[[], None]) -> None:
        """Deleted points leave traces in a shard, so its live points move to a new one."""
        # A shard that has been split or discarded is gone, traces and all.
        with self._lock:
            if number not in self._open.keys() | self._closed:
                return
            with self._using(number) as old:
                new = old.successor = Shard.create(self._new_path(number), self._identity)
        offset, spare = None, new
        try:
            while spare is new:
                pause()
                with self._lock:
                    if self._open.get(number) is not old:
                        return
                    with self._using(number):
                        records, offset = old.read(offset, _POINTS_A_CALL)
                        new.write(records)
                    if offset is None:
                        self._open[number], spare = new, old
        finally:
            with self._lock:
                old.successor = None
            spare.discard()

    def _shard_of(self, user: str) -> int:
        return placement.shard_of(user, [*self._open, *self._closed])

    @contextmanager
    def _using_that_of(self, user: str) -> Iterator[Shard]:
        with self._lock, self._using(self._shard_of(user)) as shard:
            yield shard

    @contextmanager
    def _using(self, number: int) -> Iterator[Shard]:
        """Yields the shard, opening it on first use. If Edge fails on it, it is discarded."""
        with self._lock:
            self._require_room(number)
            try:
                if path := self._closed.pop(number, None):
                    self._open[number] = Shard.reopen(path)
                elif number not in self._open:
                    self._open[number] = Shard.create(self._new_path(number), self._identity)
                yield self._open[number]
            except (KeyboardInterrupt, SystemExit):
                raise
            except BaseException as error:  # A panic in Rust is no Exception.
                self._discard(number)
                raise Unavailable(
                    "The index failed, and is being refilled from the log. Try again."
                ) from error

    def _require_room(self, number: int) -> None:
        """A shard that cannot follow the log would keep what is erased, so it goes."""
        if (free := self._free_bytes()) >= _MIN_FREE_BYTES + self._freed_bytes:
            self._freed_bytes = 0
            return
        self._discard(number)
        self._freed_bytes += max(self._free_bytes() - free, 0)
        raise NoRoom("The disk is full, so searches read the log instead of the index.")

    def _free_bytes(self) -> int:
        return shutil.disk_usage(self._folder.parent).free

    def _discard(self, number: int) -> None:
        self._closed.pop(number, None)
        if shard := self._open.pop(number, None):
            shard.discard()
        for path in shards_in(self._folder):
            if int(path.stem) == number:
                delete_files(path)

    def _new_path(self, number: int) -> Path:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return self._folder / f"{number:02}.{time.time_ns():016x}"


def _search(points: edge.EdgeShard, user: str, search: Search) -> list[int]:
    by, admitted = search.by, _filter(user, search.filter)
    if by is None:
        request = edge.ScrollRequest(None, search.limit, admitted, with_payload=False)
        return _ids(points.scroll(request)[0])
    if isinstance(by, dict):
        query = edge.Query.Nearest(edge.SparseVector(list(by), list(by.values())), WORDS)
    else:
        query = edge.Query.Nearest(by.tolist(), MEANING)
    return _ids(points.search(edge.SearchRequest(query, search.limit, filter=admitted)))


def _filter(user: str, filter: Filter) -> edge.Filter:
    must: list[Any] = [
        edge.FieldCondition(
            field, edge.MatchAny(values) if values[1:] else edge.MatchValue(*values)
        )
        for field, values in keywords_of(user, filter)
    ]
    if filter.since is not None or filter.until is not None:
        period = edge.RangeFloat(gte=filter.since, lte=filter.until)
        must.append(edge.FieldCondition("timestamp", range=period))
    return edge.Filter(must)


def _kinds(user: str) -> tuple[edge.Filter, edge.Filter]:
    """Returns one filter for all of a user's points, and one for those with a vector."""
    everything = _filter(user, Filter())
    return everything, edge.Filter([everything, edge.HasVectorCondition(MEANING)])


def _ids(points: Sequence[Any]) -> list[int]:
    return [point.id for point in points]
