"""The data folder: what lies where, and who may use it."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from longrecall.errors import SetupError


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.log = path / "log.sqlite"
        self.index = path / "index"
        self._key = path / "admin.key"
        self._address = path / "server.url"
        self._lock = FileLock(path / "lock", blocking=False, thread_local=False, mode=0o600)

    def create(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self.path.chmod(0o700)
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
        """Where the server on this folder listens, if one is running."""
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

    def _in_use(self) -> SetupError:
        return SetupError(
            f"The data folder {self.path} is in use by another longrecall process. "
            "Call that server instead, stop it, or choose another folder with --data."
        )


def new_secret() -> str:
    return f"lr_{secrets.token_urlsafe(32)}"


def _write_private(path: Path, text: str) -> None:
    draft = path.with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_text(text)
    draft.replace(path)
