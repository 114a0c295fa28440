"""The data folder: what lies where, and who may use it."""

import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from longrecall.errors import SetupError

_MARKER = ".longrecall"
# A file system or a file manager puts these in folders that nobody has used.
_IGNORED = {"lost+found", ".DS_Store"}
_RELEASED_NAMES = {
    *("lock", "admin.key", "server.url", "server.log", "moved.txt", "index"),
    *("leases", "leasing.lock", "starting.lock"),
}


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.log = path / "log.sqlite"
        self.index = path / "index"
        self.unfinished = path / "unfinished"
        """Where a backup is written until it is whole."""
        self.moved = path / "moved.txt"
        """Exists if the log was moved to PostgreSQL."""
        self._key = path / "admin.key"
        self._address = path / "server.url"
        self._lock = FileLock(path / "lock", blocking=False, thread_local=False, mode=0o600)

    def create(self) -> None:
        """Makes the folder, or takes one that is empty or ours. Any other is left untouched."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._refuse_unless_ours()
            self.path.chmod(0o700)
            if not (marker := self.path / _MARKER).exists():
                marker.touch()
        except OSError as error:
            raise SetupError(f"Cannot use {self.path} as the data folder: {error}") from None

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps every other process out. The system lets go of it if this one dies."""
        self.create()
        try:
            self._lock.acquire()
        except Timeout:
            raise self._in_use() from None
        try:
            self._address.unlink(missing_ok=True)
            yield
        finally:
            self._address.unlink(missing_ok=True)
            self._lock.release()

    def announce(self, url: str) -> None:
        """Tells clients on this machine where the server that holds the folder listens."""
        _write_private(self._address, url)

    def server_url(self) -> str | None:
        """Returns the URL of the server on this folder, if one is running."""
        if not self._address.exists():
            return None
        try:
            with FileLock(self._lock.lock_file, blocking=False, mode=0o600):
                return None
        except Timeout:
            return self._address.read_text()

    def refuse_if_served(self) -> None:
        if self.server_url():
            raise self._in_use()

    def admin_key(self) -> str | None:
        return self._key.read_text().strip() if self._key.exists() else None

    def ensure_admin_key(self) -> str:
        if not (key := self.admin_key()):
            self.create()
            _write_private(self._key, key := new_secret())
        return key

    def _refuse_unless_ours(self) -> None:
        names = {path.name for path in self.path.iterdir()} - _IGNORED
        if self.unfinished.is_dir() and names <= {self.unfinished.name, "lock", _MARKER}:
            raise SetupError(
                f"{self.path} is an unfinished backup, and holds no memory. "
                "Delete it, and run `longrecall backup` again."
            )
        # Version 0.1 left no marker.
        unmarked = "lock" in names and (
            names <= _RELEASED_NAMES or names & {"admin.key", "log.sqlite"}
        )
        if names and not (_MARKER in names or unmarked or self._has_log(alone=len(names) == 1)):
            raise SetupError(
                f"{self.path} holds other files, such as {min(names)!r}, and no memory. "
                "Nothing was changed. Name a new or empty folder with --data."
            )

    def _has_log(self, *, alone: bool) -> bool:
        """A file that cannot be read counts if it is alone, so that it is reported as damaged."""
        # As immutable, SQLite writes nothing beside it.
        uri = f"{self.log.absolute().as_uri()}?mode=ro&immutable=1"
        with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as db:
            tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
            return {"passages", "backlog", "erasures"} <= tables
        return alone and self.log.exists()

    def _in_use(self) -> SetupError:
        return SetupError(
            f"The data folder {self.path} is in use by another longrecall process. "
            "Call that server instead, stop it, or choose another folder with --data."
        )


def new_secret() -> str:
    return f"lr_{secrets.token_urlsafe(32)}"


def replace_durably(draft: Path, path: Path) -> None:
    """Renames a file so that a power cut cannot undo it."""
    draft.replace(path)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)


def _write_private(path: Path, text: str) -> None:
    draft = path.with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_text(text)
    draft.replace(path)
