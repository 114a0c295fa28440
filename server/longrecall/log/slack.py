"""Wipes the unused middle of SQLite's pages.

`secure_delete` zeroes a row where it stands. But when SQLite rebalances a tree it moves rows and
leaves the old copies in the unallocated region of a page, where they outlive the row. VACUUM would
remove them, but it stops all writes while it copies the whole log.
The layout is that of https://www.sqlite.org/fileformat2.html#b_tree_pages.
"""

import os
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

PAGE_BYTES = 4096
MOST_PAGES = 2**25 - 1
"""Other kinds of page begin with a page number. Below this, none can pass for a tree's page."""

_HEADER_BYTES = np.zeros(256, dtype=np.int32)
_HEADER_BYTES[[2, 5]], _HEADER_BYTES[[10, 13]] = 12, 8  # By first byte: interior, leaf.
_OFFSETS = np.arange(PAGE_BYTES, dtype=np.int16)
_PAGES_A_READ = 256


def pages_with_leftovers(file: BinaryIO) -> list[int]:
    found: list[int] = []
    first = 0
    while len(pages := _read(file, first, _PAGES_A_READ)):
        found += (first + np.flatnonzero((pages * _unallocated(pages)).any(axis=1))).tolist()
        first += len(pages)
    return found


def wipe(file: BinaryIO, numbers: Iterable[int]) -> None:
    """Only while nothing else writes. A torn write does no harm, as no byte in use changes."""
    for number in numbers:
        page = _read(file, number, 1)
        os.pwrite(file.fileno(), (page * ~_unallocated(page)).tobytes(), number * PAGE_BYTES)
    os.fsync(file.fileno())


def _read(file: BinaryIO, first: int, count: int) -> NDArray[np.uint8]:
    data = os.pread(file.fileno(), count * PAGE_BYTES, first * PAGE_BYTES)
    whole = len(data) // PAGE_BYTES
    return np.frombuffer(data, np.uint8, whole * PAGE_BYTES).reshape(whole, PAGE_BYTES)


def _unallocated(pages: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """True between the cell pointers and the cells; all False on pages that are no tree's."""
    head = pages[:, :7].astype(np.int32)
    header = _HEADER_BYTES[head[:, 0]]
    start = (header + 2 * (head[:, 3] << 8 | head[:, 4])).astype(np.int16)
    end = np.where(header > 0, head[:, 5] << 8 | head[:, 6], 0).astype(np.int16)
    return (start[:, None] <= _OFFSETS) & (end[:, None] > _OFFSETS)
