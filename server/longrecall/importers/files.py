"""Finds the files that hold chats: in a folder, in a zip, or the one that was named."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from longrecall import limits
from longrecall.errors import InvalidInput, TooLarge

_JSON = (".json", ".jsonl", ".ndjson")
# Where the known programs keep their chats. Their other files are settings, indexes and feedback.
_EXPORT = re.compile(r"(^|/)conversations[^/]*$")
_LOG = re.compile(
    r"""(^|/)(
        (-|[a-z]--|\.claude/projects/)[^/]*/[^/]+\.jsonl  # Claude Code names a folder by its path.
        | rollout-\d{4}-[^/]+\.jsonl | chats/session-\d{4}-[^/]+\.jsonl?
        | takeout/[^/]+/[^/]*gemini[^/]*/[^/]+\.json
    )$""",
    re.VERBOSE,
)
_NEVER = re.compile(
    r"(^|/)(\.(?!(claude|codex|gemini)/)"
    r"|tool-results/|agent-\w+\.meta\.json$|sessions-index\.json$)"
)
# With any other method zipfile unpacks all that it has read at once, however large that gets.
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)


def in_folder(folder: Path) -> list[Path]:
    paths = (p for p in folder.rglob("*") if p.is_file() and _is_used(p.name, p.stat().st_size))
    names = [path.relative_to(folder).as_posix() for path in paths]
    return [folder / name for name in _chosen(str(folder), names, folder.resolve().name)]


def unpacked(file: IO[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
    """Yields a zip's members that hold chats, or else the file itself. It must have `peek`."""
    if head_of(file).startswith(b"PK"):
        yield from _Unpacker(name).members(file, name)
    else:
        yield name, file


class _Unpacker:
    """Unpacks a zip and the zips directly inside it, within one limit for them all."""

    def __init__(self, name: str) -> None:
        self._name, self._bytes = name, 0

    def members(self, file: IO[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
        outermost = name == self._name
        with reading(name), zipfile.ZipFile(cast(IO[bytes], _ShortReads(file, name))) as archive:
            names = [m.filename for m in archive.infolist() if _is_used(m.filename, m.file_size)]
            # An export in several parts has some with nothing but attachments.
            chosen = _chosen(name, names) if outermost else _fitting(names, _JSON)
            self._check([archive.getinfo(member) for member in chosen], name)
            for member in chosen:
                with archive.open(member) as stream:
                    if member.lower().endswith(_JSON):
                        yield f"{name}/{member}", stream
                        continue
                    # A zip is read from its end, and each step back would unpack it anew.
                    with tempfile.TemporaryFile() as copy:
                        shutil.copyfileobj(stream, copy)
                        yield from self.members(copy, f"{name}/{member}")

    def _check(self, members: list[zipfile.ZipInfo], name: str) -> None:
        self._bytes += sum(member.file_size for member in members)
        if self._bytes > limits.UPLOAD_BYTES:
            raise TooLarge(
                f"{self._name} unpacks to over {limits.UPLOAD_BYTES // 2**30} GiB. "
                "Unpack it, and import the folder."
            )
        for member in members:
            if member.flag_bits & 1:
                raise InvalidInput(f"{name} needs a password. Unpack it, and import the folder.")
            if member.compress_type not in _BOUNDED_METHODS:
                raise InvalidInput(
                    f"{name} is packed with bzip2, LZMA or another method that is not deflate. "
                    "Unpack it and import the folder, or zip it again with the default method."
                )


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


def _is_used(name: str, size: int) -> bool:
    """An agent leaves an empty log for a session in which nothing was said."""
    return size > 0 or not name.endswith(".jsonl")


def _chosen(location: str, names: Sequence[str], folder: str = "") -> list[str]:
    if chosen := _fitting(names, (*_JSON, ".zip"), folder):
        return chosen
    if any("gemini" in name.lower() and name.endswith(".html") for name in names):
        raise InvalidInput(
            f"{location} has Gemini's activity as HTML, which cannot be read. Order it again, "
            'and under "Multiple formats" choose JSON for the activity records.'
        )
    raise InvalidInput(f"{location} holds no .json, .jsonl or .zip file.")


def _fitting(names: Sequence[str], suffixes: tuple[str, ...], folder: str = "") -> list[str]:
    """Returns the files where a known program keeps its chats or, if there are none, all."""
    paths = {name: name.lower() for name in sorted(names)}
    paths = {
        n: path for n, path in paths.items() if path.endswith(suffixes) and not _NEVER.search(path)
    }
    visible = [name for name in paths if "/." not in f"/{name}"]
    exports = [name for name in visible if _EXPORT.search(paths[name])]
    logs = [name for name, path in paths.items() if _LOG.search(f"{folder.lower()}/{path}")]
    return list(dict.fromkeys(exports + logs)) or visible
