"""A server that is started when a command needs one, and stops when none does.

Each command holds a lease, a locked file, which the system lets go of if the command dies.
"""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from longrecall.errors import SetupError
from longrecall.folder import DataFolder

_IDLE_SECONDS = 3
_BUSY_SECONDS = 30
_POLL_SECONDS = 0.1


@contextmanager
def lease(folder: DataFolder) -> Iterator[None]:
    path = _leases(folder) / secrets.token_hex(8)
    lock = _lock(path)
    with _mutex(folder, "leasing"):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
        path.unlink(missing_ok=True)


def wait_until_unneeded(folder: DataFolder) -> None:
    """Returns once no lease has been held for a few seconds, which lets an MCP host restart."""
    idle = 0
    while idle < _IDLE_SECONDS:
        time.sleep(1)
        with _mutex(folder, "leasing"):
            held = [path for path in _leases(folder).glob("*") if _keep_if_held(path)]
        idle = 0 if held else idle + 1


def ensure_server(folder: DataFolder) -> None:
    """Returns once a server runs on the folder. The caller must hold a lease."""
    with _mutex(folder, "starting"):
        deadline = time.monotonic() + _BUSY_SECONDS
        while not folder.server_url():
            # Another server may be loading its model or stopping, or a command may be at work.
            if _is_held(folder.path / "lock") and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
            else:
                _start_server(folder)


def _start_server(folder: DataFolder) -> None:
    # Holding the folder removes a crashed server's address. While that is there, `server_url`
    # tries the folder's lock, and could take it just when the new server needs it.
    with suppress(SetupError), folder.held():
        pass
    output = folder.path / "server.log"
    flags = ["--data", str(folder.path), "--host", "127.0.0.1", "--port", "0", "--while-needed"]
    with output.open("w") as sink:
        # Its own session keeps the server alive when the MCP host that started it exits.
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "longrecall", "serve", *flags],
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
            creationflags=0x208 if os.name == "nt" else 0,  # Detached, in a new process group.
        )
    while not folder.server_url():
        if server.poll() is not None:
            said = output.read_text(errors="replace").strip().rpartition("\n")[2]
            raise SetupError(f"The server did not start. {said.removeprefix('Error: ')}")
        time.sleep(_POLL_SECONDS)


def _keep_if_held(path: Path) -> bool:
    if not (held := _is_held(path)):
        path.unlink(missing_ok=True)
    return held


def _is_held(path: Path) -> bool:
    try:
        with _lock(path).acquire(blocking=False):
            return False
    except Timeout:
        return True


def _leases(folder: DataFolder) -> Path:
    return folder.path / "leases"


def _mutex(folder: DataFolder, purpose: str) -> FileLock:
    return _lock(folder.path / f"{purpose}.lock")


def _lock(path: Path) -> FileLock:
    return FileLock(path, thread_local=False, mode=0o600)
