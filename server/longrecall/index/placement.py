"""Which embedded shard holds which user.

Even an empty shard has 140 MB of sparse files, which a backup tool may copy in full. So all users
start in shard 1. When shard n is full, it is split into 2n and 2n + 1 by the users' hashes, down to
the 32 shards from 32 to 63, which grow without limit.
"""

import zlib
from collections.abc import Collection, Iterator

import qdrant_edge as edge

# A split and an erasure each copy a shard's points, so a shard is full early.
MAX_POINTS = 2000

_LEVELS = 5
_LEAVES = 1 << _LEVELS


def shard_of(user: str, existing: Collection[int]) -> int:
    """Returns the first shard on the user's path that has not been split. It may not exist yet."""
    split = {number >> up for number in existing for up in range(1, _LEVELS + 1)}
    return next(number for number in _path_of(user) if number not in split)


def can_split(number: int) -> bool:
    return number < _LEAVES


def spread(number: int, records: list[edge.Record]) -> Iterator[tuple[int, list[edge.Record]]]:
    """Yields the shards that these points of shard `number` belong in, with the points of each."""
    if len(records) > MAX_POINTS and can_split(number):
        for half in 2 * number, 2 * number + 1:
            yield from spread(half, [r for r in records if half in _path_of(_user_of(r))])
    elif records:
        yield number, records


def _path_of(user: str) -> list[int]:
    leaf = _LEAVES + zlib.crc32(user.encode()) % _LEAVES
    return [leaf >> up for up in range(_LEVELS, -1, -1)]


def _user_of(record: edge.Record) -> str:
    return str((record.payload or {})["user"])
