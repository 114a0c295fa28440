"""Makes a Qdrant server drop deleted points from its files, for which it has no call.

A deleted point stays in two places. It is in its segment until that is rewritten, and a segment
of under 100 points never is. It is also in the shard's write-ahead log, until two files of later
writes have followed it. So a wipe writes filler points, which belong to no user, and deletes them.
"""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from qdrant_client import models

from longrecall.index.protocol import MEANING

COLLECTION_OPTIONS: dict[str, Any] = {
    # One deleted point is reason to rewrite a segment. 100 and 1 are the least that Qdrant takes.
    "optimizers_config": models.OptimizersConfigDiff(
        deleted_threshold=0, vacuum_min_vector_number=100, default_segment_number=1
    ),
    "wal_config": models.WalConfigDiff(wal_capacity_mb=1),
}

# A batch goes to the smallest segment, so each of two small ones gets one. Points are spread over
# the shards by a hash, so there is some to spare: each shard gets about 280 points and 3 MB.
_BATCHES_A_SHARD = 2
_POINTS_A_BATCH = 128
_PAYLOAD = {"filler": " " * 12_000}


def filler(shards: int, dimension: int) -> Iterator[list[models.PointStruct]]:
    """The ids are always the same, so the next wipe removes what an interrupted one has left."""
    vector: dict[str, Any] = {MEANING: [0.0] * dimension}
    for batch in range(shards * _BATCHES_A_SHARD):
        numbers = range(batch * _POINTS_A_BATCH, (batch + 1) * _POINTS_A_BATCH)
        yield [
            models.PointStruct(id=str(UUID(int=number)), vector=vector, payload=_PAYLOAD)
            for number in numbers
        ]
