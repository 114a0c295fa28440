"""Moves a memory between SQLite and PostgreSQL, and sees that it is never in both.

A log that is left behind would keep what is erased later, and would claim the same index.
"""

from contextlib import closing
from pathlib import Path
from typing import Literal

from longrecall.errors import SetupError
from longrecall.folder import DataFolder
from longrecall.log import copying, open_log, schema
from longrecall.log.sqlite import delete_files
from longrecall.settings import Settings


def move(settings: Settings, to: Literal["postgresql", "sqlite"]) -> int:
    """Copies, compares, and only then removes the original. Run it again if it is interrupted.

    Returns the number of messages moved.
    """
    folder = DataFolder(settings.data)
    if not settings.database_url:
        raise SetupError("Name the PostgreSQL database with LONGRECALL_DATABASE_URL.")
    if to == "postgresql" and not folder.log.exists():
        raise SetupError(f"{folder.path} holds no memory. Name the data folder with --data.")
    with folder.held(), closing(open_log(settings)) as postgres:
        postgres.attach(alone=True)
        if to == "sqlite" and copying.is_empty(postgres):
            raise SetupError("The database holds no memory. Check LONGRECALL_DATABASE_URL.")
        with closing(open_log(Settings(data=folder.path))) as sqlite:
            source, target = (sqlite, postgres) if to == "postgresql" else (postgres, sqlite)
            count = copying.copy_and_compare(source, target)
        if to == "postgresql":
            _note_of(folder).write_text("The log was moved to PostgreSQL.\n")
            delete_files(folder.log)
        else:
            _note_of(folder).unlink(missing_ok=True)
            with postgres.write() as db:
                schema.tables.drop_all(db)
    return count


def refuse_second_log(settings: Settings) -> None:
    folder = DataFolder(settings.data)
    if settings.database_url and folder.log.exists():
        raise SetupError(
            f"{folder.path} holds a memory in SQLite, which --database-url would leave behind. "
            "Run `longrecall move --to postgresql`, or choose another folder with --data."
        )
    if not settings.database_url and _note_of(folder).exists():
        raise SetupError(
            f"The memory of {folder.path} was moved to PostgreSQL. Set LONGRECALL_DATABASE_URL, "
            "or bring it back with `longrecall move --to sqlite`."
        )


def _note_of(folder: DataFolder) -> Path:
    return folder.path / "moved.txt"
