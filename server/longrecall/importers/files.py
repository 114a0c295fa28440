"""Finds the files that hold chats: in a folder, in a zip, or the one that was named."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, cast

from longrecall import limits
from longrecall.errors import InvalidInput, TooLarge

_JSON = (".json", ".jsonl", ".ndjson")


def in_folder(folder: Path) -> list[Path]:
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    return [folder / name for name in _chosen(str(folder), names, (*_JSON, ".zip"))]


def unpacked(file: IO[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
    """The file itself or, of a zip, the members with chats. `file` must be able to peek."""
    if not head_of(file).startswith(b"PK"):
        yield name, file
        return
    with reading(name), zipfile.ZipFile(file) as archive:
        members = _chosen(name, archive.namelist(), _JSON)
        if sum(archive.getinfo(member).file_size for member in members) > limits.UPLOAD_BYTES:
            raise TooLarge(f"{name} unpacks to over {limits.UPLOAD_BYTES // 2**30} GiB. Split it.")
        for member in members:
            if archive.getinfo(member).flag_bits & 1:
                raise InvalidInput(f"{name} needs a password. Unpack it, and import the folder.")
            with archive.open(member) as stream:
                yield f"{name}/{member}", stream


def head_of(file: IO[bytes]) -> bytes:
    return cast(zipfile.ZipExtFile, file).peek(4)[:4]


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InvalidInput(
            f"{name}: the zip cannot be unpacked ({error}). Download it again, "
            "or unpack it and import the folder."
        ) from None
    except OSError as error:
        raise InvalidInput(f"{name}: {error.strerror or error}.") from None


def _chosen(place: str, names: Sequence[str], suffixes: tuple[str, ...]) -> list[str]:
    """An export's other files are the account, projects and feedback, which hold no chats."""
    paths = {name: PurePosixPath(name.lower()) for name in sorted(names)}
    fitting = [
        name
        for name, path in paths.items()
        if path.suffix in suffixes and not any(part.startswith(".") for part in path.parts)
    ]
    if not fitting:
        raise InvalidInput(
            f"{place} holds no .json or .jsonl file. If it holds a zip, import that."
        )
    return [name for name in fitting if paths[name].name.startswith("conversations")] or fitting
