"""The data folder: what lies where, and who may use it."""

import os
import re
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
_TABLES = {"passages", "backlog", "erasures"}
_LOCKS = {"lock", "leasing.lock", "starting.lock"}
_SHARD = r"\d\d\.[0-9a-f]{16}"
_HEAD_BYTES = 2**20


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.log = path / "log.sqlite"
        self.index = path / "index"
        self.unfinished = path / "unfinished-longrecall-backup"
        """Where a backup is written until it is whole. No other program uses this name."""
        self.moved = path / "moved.txt"
        """Exists if the log was moved to PostgreSQL."""
        self._key = path / "admin.key"
        self._address = path / "server.url"
        self._lock = FileLock(path / "lock", blocking=False, thread_local=False, mode=0o600)

    def create(self) -> None:
        """Makes the folder, or takes one that is empty or ours. Any other is left untouched."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self.refuse_unless_ours()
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
        # Trying the lock would make or empty a file, so another program's is not tried.
        if not (self._address.exists() and self._is_ours()):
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

    def refuse_unless_ours(self) -> None:
        names = self._names()
        if self.unfinished.is_dir() and names <= {self.unfinished.name, "lock", _MARKER}:
            raise SetupError(
                f"{self.path} is an unfinished backup, and holds no memory. "
                "Delete it, and run `longrecall backup` again."
            )
        if not names or self._is_ours():
            return
        if self.log.exists() and self._tables() is None:
            raise SetupError(
                f"{self.log} is damaged, or is another program's file. Nothing was changed. "
                "Restore a backup, or name a new or empty folder with --data."
            )
        raise SetupError(
            f"{self.path} holds other files, such as {min(names)!r}, and no memory. "
            "Nothing was changed. Name a new or empty folder with --data."
        )

    def _names(self) -> set[str]:
        return {path.name for path in self.path.iterdir()} - _IGNORED

    def _is_ours(self) -> bool:
        return (self.path / _MARKER).is_file() or self._has_log() or self._was_left_by_0_1()

    def _has_log(self) -> bool:
        if (tables := self._tables()) is None:
            return False
        # After an early crash, the tables are only in the write-ahead file.
        ahead = b"" if tables else _head(Path(f"{self.log}-wal"))
        return all(t in tables or f"CREATE TABLE {t} (".encode() in ahead for t in _TABLES)

    def _tables(self) -> set[str] | None:
        """Returns None if the log is missing or cannot be read."""
        # As immutable, SQLite writes nothing beside it.
        uri = f"{self.log.absolute().as_uri()}?mode=ro&immutable=1"
        with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as db:
            return {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        return None

    def _was_left_by_0_1(self) -> bool:
        """Version 0.1 left no marker, and with PostgreSQL no log. Names alone prove nothing."""
        if not _is_empty_file(lock := self.path / "lock"):
            return False
        if (
            re.fullmatch(rb"lr_[\w-]{43}\s*", _head(self._key))
            or _head(self.moved).startswith(b"The log was moved to PostgreSQL.")
            or any(re.fullmatch(_SHARD, path.name) for path in self.index.glob("*"))
        ):
            return True
        # Kubernetes may open a volume's files to their group, but never to others.
        private = os.name != "posix" or not lock.stat().st_mode & 0o007
        return private and all(self._is_leftover(self.path / name) for name in self._names())

    def _is_leftover(self, path: Path) -> bool:
        """Whether it is as version 0.1 leaves it in a folder that holds no data of its own."""
        match path.name:
            case "index":
                return path.is_dir() and not any(path.iterdir())
            case "leases":
                return path.is_dir() and all(map(_is_empty_file, path.iterdir()))
            case "server.url":
                return bool(re.fullmatch(rb"http://[^/\s]+:\d+", _head(path)))
            case "server.log":
                return (self.path / "leases").is_dir()
        return path.name in _LOCKS and _is_empty_file(path)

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


def _is_empty_file(path: Path) -> bool:
    return path.is_file() and not path.stat().st_size


def _head(path: Path) -> bytes:
    """Returns the start of a file, or nothing if it is not one that can be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_HEAD_BYTES)
    return b""


def _write_private(path: Path, text: str) -> None:
    draft = path.with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_text(text)
    draft.replace(path)
