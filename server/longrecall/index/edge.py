"""The index in this process, on Qdrant Edge: a fixed number of shards, by the user's hash."""

import shutil
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import qdrant_edge as edge

from longrecall.errors import Unavailable
from longrecall.index import shard
from longrecall.index.protocol import (
    MEANING,
    WORDS,
    Binding,
    Search,
    Tally,
    keywords_of,
    payload_of,
    vectors_of,
)
from longrecall.passages import Filter, Passage

_SHARDS = 32
# Edge holds the GIL in every call, so calls are kept to a few milliseconds.
_POINTS_A_CALL = 64
_IDS_A_CALL = 5000
# Until it is flushed, Edge keeps a second copy of each change in memory.
_MOST_UNFLUSHED = 20_000
# Edge writes through memory maps, and on a full disk that kills the process.
_LEAST_FREE_BYTES = 16 * 1024 * 1024


class EdgeIndex:
    def __init__(self, folder: Path, binding: Binding) -> None:
        self._folder = folder
        self._binding = binding
        self._lock = threading.RLock()
        self._open: dict[str, tuple[edge.EdgeShard, Path]] = {}
        self._copies: dict[str, edge.EdgeShard] = {}
        self._sealed: dict[str, Path] = {}
        self._unflushed = Counter[str]()
        folder.mkdir(mode=0o700, exist_ok=True)
        for path in folder.iterdir():
            if shard.is_sealed(path, binding):
                self._sealed[path.stem] = path
            else:
                shard.discard(path)

    def add(self, user: str, passages: Sequence[Passage]) -> None:
        for embedded, mode in (False, edge.UpdateMode.InsertOnly), (True, edge.UpdateMode.Upsert):
            chosen = [passage for passage in passages if (passage.vector is not None) == embedded]
            for start in range(0, len(chosen), _POINTS_A_CALL):
                points = [
                    edge.Point(p.id, vectors_of(p, edge.SparseVector), payload_of(user, p))
                    for p in chosen[start : start + _POINTS_A_CALL]
                ]
                self._update(user, edge.UpdateOperation.upsert_points(points, update_mode=mode))
        self._flush_if_due(_shard_of(user), len(passages))

    def remove(self, user: str, ids: Sequence[int]) -> None:
        for start in range(0, len(ids), _IDS_A_CALL):
            doomed: list[Any] = list(ids[start : start + _IDS_A_CALL])
            self._update(user, edge.UpdateOperation.delete_points(doomed))

    def search(self, user: str, searches: Sequence[Search]) -> list[list[int]]:
        with self._using(_shard_of(user)) as points:
            return [_search(points, user, search) for search in searches]

    def tally(self, user: str) -> Tally:
        with self._using(_shard_of(user)) as points:
            return Tally(*(points.count(edge.CountRequest(True, each)) for each in _kinds(user)))

    def inventory(self, user: str) -> dict[int, bool]:
        found: dict[int, bool] = {}
        for embedded, kind in zip((False, True), _kinds(user), strict=True):
            offset = None
            while True:
                request = edge.ScrollRequest(offset, _IDS_A_CALL, kind, with_payload=False)
                with self._using(_shard_of(user)) as points:
                    records, offset = points.scroll(request)
                found |= dict.fromkeys(_ids(records), embedded)
                if offset is None:
                    break
        return found

    def purge(self, users: Collection[str], pause: Callable[[], None]) -> None:
        for name in {_shard_of(user) for user in users}:
            self._rewrite(name, pause)

    def check(self) -> None:
        if shutil.disk_usage(self._folder.parent).free < _LEAST_FREE_BYTES:
            raise Unavailable("The disk is full, so the index cannot be written. Free some space.")

    def close(self) -> None:
        for name in list(self._open):
            # One that cannot be saved, as on a full disk, is refilled after the next start.
            with suppress(Unavailable), self._using(name):
                shard.close_and_seal(*self._open.pop(name), self._binding)

    def _update(self, user: str, operation: edge.UpdateOperation) -> None:
        self.check()
        name = _shard_of(user)
        with self._using(name) as points:
            points.update(operation)
            if name in self._copies:
                self._copies[name].update(operation)

    def _flush_if_due(self, name: str, changed: int) -> None:
        with self._lock:
            self._unflushed[name] += changed
            if self._unflushed.total() > _MOST_UNFLUSHED:
                ((fullest, _),) = self._unflushed.most_common(1)
                del self._unflushed[fullest]
                with self._using(fullest) as points:
                    points.flush()

    def _rewrite(self, name: str, pause: Callable[[], None]) -> None:
        """Deleted points leave traces in a shard, so its live points move to a new one."""
        path, offset = self._new_path(name), None
        try:
            self.check()
            with self._using(name) as original:
                copy = self._copies[name] = shard.create(path, self._binding)
            while True:
                pause()
                self.check()
                with self._using(name) as points:
                    if points is not original:
                        return  # It was discarded meanwhile, traces and all.
                    request = edge.ScrollRequest(offset, _POINTS_A_CALL, None, True, True)
                    records, offset = points.scroll(request)
                    moved = [edge.Point(r.id, r.vector or {}, r.payload) for r in records]
                    copy.update(edge.UpdateOperation.upsert_points(moved))
                    if offset is None:
                        self._copies[name], self._open[name], path = (
                            original,
                            (copy, path),
                            self._open[name][1],
                        )
                        return
        finally:
            with self._lock:
                spare = self._copies.pop(name, None)
            # Deleting first spares the disk from flushing what is thrown away.
            shard.discard(path)
            if spare:
                spare.close()
                shard.discard(path)

    @contextmanager
    def _using(self, name: str) -> Iterator[edge.EdgeShard]:
        """The shard, opened on first use. If Edge fails on it, it is discarded."""
        with self._lock:
            if name not in self._open and name not in self._sealed:
                self.check()
            path = self._open[name][1] if name in self._open else self._sealed.get(name)
            path = path or self._new_path(name)
            try:
                if self._sealed.pop(name, None):
                    self._open[name] = shard.load(path), path
                elif name not in self._open:
                    self._open[name] = shard.create(path, self._binding), path
                yield self._open[name][0]
            except (KeyboardInterrupt, SystemExit):
                raise
            except BaseException as error:  # A panic in Rust is no Exception.
                self._open.pop(name, None)
                shard.discard(path)
                raise Unavailable(
                    "The index failed, and is being refilled from the log. Try again."
                ) from error

    def _new_path(self, name: str) -> Path:
        return self._folder / f"{name}.{time.time_ns():x}"


def _shard_of(user: str) -> str:
    return f"{zlib.crc32(user.encode()) % _SHARDS:02}"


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
    """All of a user's points, and those with a vector."""
    everything = _filter(user, Filter())
    return everything, edge.Filter([everything, edge.HasVectorCondition(MEANING)])


def _ids(points: Sequence[Any]) -> list[int]:
    return [point.id for point in points]
