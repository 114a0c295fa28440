"""Tells clients on this machine about a server, even when the disk is full."""

from collections.abc import Callable

from longrecall.folder import DataFolder
from longrecall.log.reserve import Reserve


def announce(folder: DataFolder, url: str, ensure_key: Callable[[], object]) -> None:
    """The admin key and the address are files, so they may have to borrow from the reserve."""
    reserve = Reserve(folder.log)
    reserve.lend_to(ensure_key)
    reserve.lend_to(lambda: folder.announce(url))
