"""Messages for tests, and a look at what a data folder holds."""

import os
from pathlib import Path


def said(text, id=None, role="user", **fields):
    return {"role": role, "content": text, **({"id": id} if id else {}), **fields}


def ids(found):
    return [each.id for each in found]


def files_holding(folder, needle):
    """The files in which these bytes stand. Holes in sparse files are skipped."""
    needle = needle.encode() if isinstance(needle, str) else needle
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return [path.name for path in files if any(needle in part for part in written_parts(path))]


def written_parts(path):
    try:
        with path.open("rb", buffering=0) as file:
            end = 0
            while True:
                start = os.lseek(file.fileno(), end, os.SEEK_DATA)
                end = os.lseek(file.fileno(), start, os.SEEK_HOLE)
                yield os.pread(file.fileno(), end - start, start)
    except OSError:  # Past the last data, or the file is gone.
        return
