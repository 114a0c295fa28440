"""One Qdrant Edge shard on the disk, which is trusted only after a clean shutdown.

Edge's write-ahead log would keep deleted points for good, so it is off. Instead, closing a shard
writes a marker with a hash of its files' sizes and times. A shard whose marker is missing or wrong
is thrown away, and the log refills it.
"""

import hashlib
import importlib.metadata
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import qdrant_edge as edge

from longrecall.index.protocol import KEYWORD_FIELDS, MEANING, WORDS, IndexIdentity

_EDGE_VERSION = importlib.metadata.version("qdrant-edge-py")
# A shard that was filled by other rules than those of `placement` is refilled.
_PLACEMENT_VERSION = 2
_MARKER = "closed"
_NAME = re.compile(r"\d\d\.[0-9a-f]{16}")


class Shard:
    def __init__(self, path: Path, points: edge.EdgeShard) -> None:
        self.path = path
        self.points = points
        self.unflushed = 0
        self.successor: Shard | None = None
        """While its points move to a new shard, that one gets every change too."""

    @classmethod
    def create(cls, path: Path, identity: IndexIdentity) -> Self:
        shard = cls(path, edge.EdgeShard.create(str(path), _config(identity)))
        kinds: dict[str, Any] = dict.fromkeys(KEYWORD_FIELDS, edge.PayloadSchemaType.Keyword)
        kinds["user"] = edge.PayloadSchemaType.Keyword
        kinds["timestamp"] = edge.IntegerIndexParams(lookup=False, range=True)
        for field, kind in kinds.items():
            shard.update(edge.UpdateOperation.create_field_index(field, kind))
        return shard

    @classmethod
    def reopen(cls, path: Path) -> Self:
        (path / _MARKER).unlink()
        return cls(path, edge.EdgeShard.load(str(path)))

    def update(self, operation: edge.UpdateOperation, points: int = 0) -> None:
        self.points.update(operation)
        self.unflushed += points
        if self.successor:
            self.successor.update(operation, points)

    def read(self, offset: Any, limit: int) -> tuple[list[edge.Record], Any]:
        """Returns some points, and the offset of the next ones, or None at the end."""
        return self.points.scroll(edge.ScrollRequest(offset, limit, None, True, True))

    def write(self, records: list[edge.Record]) -> None:
        moved = [edge.Point(record.id, record.vector or {}, record.payload) for record in records]
        self.update(edge.UpdateOperation.upsert_points(moved), len(moved))

    def flush(self) -> None:
        self.points.flush()
        self.unflushed = 0

    def close_cleanly(self, identity: IndexIdentity) -> None:
        self.flush()
        self.points.close()
        (self.path / _MARKER).write_bytes(_marker_of(self.path, identity))

    def discard(self) -> None:
        # Deleting first spares the disk from flushing what is thrown away.
        delete_files(self.path)
        # Closing a shard that Edge has failed on may panic, and a panic is no Exception.
        with suppress(BaseException):
            self.points.close()
        delete_files(self.path)


def shards_in(folder: Path) -> list[Path]:
    """Lists the folders that we made. Whatever else lies there is left alone."""
    return [path for path in folder.glob("*.*") if _NAME.fullmatch(path.name)]


def delete_shards(folder: Path) -> None:
    for path in shards_in(folder):
        delete_files(path)
    with suppress(OSError):
        folder.rmdir()


def was_closed_cleanly(path: Path, identity: IndexIdentity) -> bool:
    return (path / _MARKER).is_file() and (path / _MARKER).read_bytes() == _marker_of(
        path, identity
    )


def delete_files(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)


def _config(identity: IndexIdentity) -> edge.EdgeConfig:
    cold = edge.Memory.Cold
    meaning = edge.EdgeVectorParams(
        identity.dimension,
        edge.Distance.Dot,
        datatype=edge.VectorStorageDatatype.Float16,
        memory=cold,
    )
    return edge.EdgeConfig(
        vectors={MEANING: meaning},
        sparse_vectors={WORDS: edge.EdgeSparseVectorParams(memory=cold)},
        # One user's passages are few enough for exact search.
        optimizers=edge.EdgeOptimizersConfig(indexing_threshold=0),
        payload_memory=cold,
        max_search_threads=1,
        wal_enabled=False,
    )


def _marker_of(path: Path, identity: IndexIdentity) -> bytes:
    files = sorted(file for file in path.rglob("*") if file.is_file() and file.name != _MARKER)
    stamps = [(file.name, (stat := file.stat()).st_size, stat.st_mtime_ns) for file in files]
    marked = _EDGE_VERSION, _PLACEMENT_VERSION, identity, stamps
    return hashlib.sha256(repr(marked).encode()).hexdigest().encode()
