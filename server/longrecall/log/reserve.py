"""Disk space that is held back, so that a deletion can still be written when the disk is full.

Another program may take whatever is free. So space is lent only after something has failed for
want of it, a piece at a time, and is taken back at once.
"""

import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from longrecall.errors import Unavailable
from longrecall.log.database import is_disk_full

T = TypeVar("T")

_MIB = 2**20
_MIN_FREE_BYTES = 16 * _MIB
"""What the write-ahead file may take between two checkpoints."""
_SPARED_BYTES = _MIN_FREE_BYTES + 4 * _MIB
"""What stays free when the reserve grows, so that its growth is not what stops a write."""
_MIN_BYTES, _MAX_BYTES = _MIB, 32 * _MIB
_FIRST_PIECE_BYTES, _MAX_PIECE_BYTES = _MIB // 16, 2 * _MIB


class Reserve:
    def __init__(self, log: Path) -> None:
        self._log = log
        self._path = log.with_name("reserve")
        self._size_before_lending = 0

    def refill(self) -> bool:
        """Grows towards the log's size, up to a limit. False if the log must stop growing."""
        used = max(_size(self._log), _size(Path(f"{self._log}-wal")))
        wanted = min(max(1 << used.bit_length(), _MIN_BYTES), _MAX_BYTES)
        # Half is what it had before it last doubled, which an earlier process may have lent.
        self._grow_to(max(wanted // 2, self._size_before_lending))
        self._grow_to(wanted, sparing=_SPARED_BYTES)
        return self._free() >= _MIN_FREE_BYTES

    def lend_to(self, attempt: Callable[[], T]) -> T:
        """Calls it again with a further piece of the reserve for as long as the disk is full."""
        piece = _FIRST_PIECE_BYTES
        try:
            while True:
                try:
                    return attempt()
                except (sqlite3.OperationalError, OSError) as error:
                    if not is_disk_full(error):
                        raise
                self._release(piece)
                piece = min(2 * piece, _MAX_PIECE_BYTES)
        finally:
            self.take_back()

    def take_back(self) -> None:
        """Takes back as much of what was lent as is free."""
        self._grow_to(self._size_before_lending)

    def _release(self, piece: int) -> None:
        if not (size := _size(self._path)):
            raise Unavailable(
                "The disk is full, and the log has no space left in reserve. "
                "Free some space on the disk that holds the data folder."
            )
        self._size_before_lending = max(self._size_before_lending, size)
        os.truncate(self._path, max(size - piece, 0))

    def _grow_to(self, size: int, sparing: int = 0) -> None:
        missing = size - _size(self._path)
        if missing > 0 and (count := min(missing, self._free() - sparing)) > 0:
            # Another program may be quicker, and then the part that was written is kept.
            with suppress(OSError), self._path.open("ab") as file:
                file.write(bytes(count))

    def _free(self) -> int:
        return shutil.disk_usage(self._log.parent).free


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
