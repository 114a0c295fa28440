"""A list that is kept in a temporary file, to save memory."""

import io
import pickle
from array import array
from collections.abc import Iterable, Iterator
from typing import IO, Any

from longrecall import limits


class Spool:
    """Holds (location, item) or (key, value) pairs. Several spools may share one file."""

    def __init__(self, file: IO[bytes], items: Iterable[tuple[str, Any]]) -> None:
        self._file, self._offsets = file, array("Q")
        self._start, self._count = file.seek(0, io.SEEK_END), 0
        for item in items:
            self.append(item)

    def append(self, item: tuple[str, Any]) -> None:
        """Spools that are filled in turns can only be read by index."""
        offset = self._file.seek(0, io.SEEK_END)
        # Only a tree is read out of order, and a list of messages may be of any length.
        if self._count < limits.TREE_MESSAGES:
            self._offsets.append(offset)
        pickle.dump(item, self._file)
        self._count += 1

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: int) -> Any:
        self._file.seek(self._offsets[number])
        return pickle.load(self._file)

    def __iter__(self) -> Iterator[Any]:
        offset = self._start
        for _ in range(self._count):
            self._file.seek(offset)
            item = pickle.load(self._file)
            offset = self._file.tell()
            yield item
