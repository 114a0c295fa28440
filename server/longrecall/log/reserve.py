"""Disk space that is held back, so that a deletion can still be written when the disk is full."""

import shutil
from pathlib import Path

_MIB = 2**20
_MIN_FREE_BYTES = 16 * _MIB
"""What the write-ahead file may take between two checkpoints."""
_MIN_BYTES, _MAX_BYTES = _MIB, 32 * _MIB


class Reserve:
    def __init__(self, log: Path) -> None:
        self._log = log
        self._path = log.with_name("reserve")

    def refill(self) -> bool:
        """Makes it as large as the log, up to a limit. False if the disk has no room for that."""
        used = _size(self._log) + _size(Path(f"{self._log}-wal"))
        wanted = min(max(1 << used.bit_length(), _MIN_BYTES), _MAX_BYTES)
        missing = max(wanted - _size(self._path), 0)
        if self._free() < _MIN_FREE_BYTES + missing:
            return False
        if missing:
            with self._path.open("ab") as file:
                file.write(bytes(missing))
        return True

    def release_if_needed(self) -> None:
        if self._free() < _MIN_FREE_BYTES:
            self._path.unlink(missing_ok=True)

    def _free(self) -> int:
        return shutil.disk_usage(self._log.parent).free


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
