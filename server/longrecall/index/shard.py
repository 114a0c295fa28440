"""One Qdrant Edge shard on the disk, trusted only as it was sealed.

Edge's write-ahead log would keep deleted points for good, so it is off. Instead a shard is sealed
when it is closed. One that is found unsealed or altered is thrown away, and the log refills it.
"""

import hashlib
import importlib.metadata
import shutil
from pathlib import Path

import qdrant_edge as edge

from longrecall.index.protocol import KEYWORD_FIELDS, MEANING, WORDS, Binding

_EDGE_VERSION = importlib.metadata.version("qdrant-edge-py")
_SEAL = "seal"


def create(path: Path, binding: Binding) -> edge.EdgeShard:
    cold = edge.Memory.Cold
    meaning = edge.EdgeVectorParams(
        binding.dimension,
        edge.Distance.Dot,
        datatype=edge.VectorStorageDatatype.Float16,
        memory=cold,
    )
    config = edge.EdgeConfig(
        vectors={MEANING: meaning},
        sparse_vectors={WORDS: edge.EdgeSparseVectorParams(memory=cold)},
        # One user's passages are few enough for exact search.
        optimizers=edge.EdgeOptimizersConfig(indexing_threshold=0),
        payload_memory=cold,
        max_search_threads=1,
        wal_enabled=False,
    )
    discard(path)
    shard = edge.EdgeShard.create(str(path), config)
    for field in ("user", *KEYWORD_FIELDS):
        shard.update(edge.UpdateOperation.create_field_index(field, edge.PayloadSchemaType.Keyword))
    by_range = edge.IntegerIndexParams(lookup=False, range=True)
    shard.update(edge.UpdateOperation.create_field_index("timestamp", by_range))
    return shard


def load(path: Path) -> edge.EdgeShard:
    (path / _SEAL).unlink()
    return edge.EdgeShard.load(str(path))


def close_and_seal(shard: edge.EdgeShard, path: Path, binding: Binding) -> None:
    shard.flush()
    shard.close()
    (path / _SEAL).write_bytes(_seal_of(path, binding))


def is_sealed(path: Path, binding: Binding) -> bool:
    return (path / _SEAL).is_file() and (path / _SEAL).read_bytes() == _seal_of(path, binding)


def discard(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)


def _seal_of(path: Path, binding: Binding) -> bytes:
    files = sorted(file for file in path.rglob("*") if file.is_file() and file.name != _SEAL)
    stamps = [(file.name, (stat := file.stat()).st_size, stat.st_mtime_ns) for file in files]
    return hashlib.sha256(repr((_EDGE_VERSION, binding, stamps)).encode()).hexdigest().encode()
