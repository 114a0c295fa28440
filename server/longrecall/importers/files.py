"""Finds the files that hold chats: in a folder, in a zip, or the one that was named."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from longrecall import limits
from longrecall.errors import InvalidInput, TooLarge

_JSON = (".json", ".jsonl", ".ndjson")
# With any other method zipfile unpacks all that it has read at once, however large that gets.
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)


def in_folder(folder: Path) -> list[Path]:
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    return [folder / name for name in _chosen(str(folder), names, (*_JSON, ".zip"))]


def unpacked(file: IO[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
    """Yields a zip's members that hold chats, or else the file itself. It must have `peek`."""
    if not head_of(file).startswith(b"PK"):
        yield name, file
        return
    with reading(name), zipfile.ZipFile(cast(IO[bytes], _ShortReads(file, name))) as archive:
        members = _chosen(name, archive.namelist(), _JSON)
        if sum(archive.getinfo(member).file_size for member in members) > limits.UPLOAD_BYTES:
            raise TooLarge(f"{name} unpacks to over {limits.UPLOAD_BYTES // 2**30} GiB. Split it.")
        for member in members:
            if archive.getinfo(member).flag_bits & 1:
                raise InvalidInput(f"{name} needs a password. Unpack it, and import the folder.")
            if archive.getinfo(member).compress_type not in _BOUNDED_METHODS:
                raise InvalidInput(
                    f"{name} is packed with bzip2, LZMA or another method that is not deflate. "
                    "Unpack it and import the folder, or zip it again with the default method."
                )
            with archive.open(member) as stream:
                yield f"{name}/{member}", stream


class _ShortReads:
    """Refuses a huge zip directory, which zipfile reads at once and expands tenfold in memory."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = file, name

    def read(self, size: int = -1) -> bytes:
        if size > limits.ZIP_DIRECTORY_BYTES:
            raise TooLarge(f"{self._name} lists too many files. Zip only those with chats.")
        return self._file.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


def head_of(file: IO[bytes]) -> bytes:
    return cast(zipfile.ZipExtFile, file).peek(4)[:4]


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InvalidInput(
            f"{name}: the zip cannot be unpacked ({error}). Download it again, "
            "or unpack it and import the folder."
        ) from None
    except OSError as error:
        raise InvalidInput(f"{name}: {error.strerror or error}.") from None


def _chosen(location: str, names: Sequence[str], suffixes: tuple[str, ...]) -> list[str]:
    """An export's other files are the account, projects and feedback, which hold no chats."""
    paths = {name: PurePosixPath(name.lower()) for name in sorted(names)}
    fitting = [
        name
        for name, path in paths.items()
        if path.suffix in suffixes and not any(part.startswith(".") for part in path.parts)
    ]
    if not fitting:
        raise InvalidInput(
            f"{location} holds no .json or .jsonl file. If it holds a zip, import that."
        )
    return [name for name in fitting if paths[name].name.startswith("conversations")] or fitting
