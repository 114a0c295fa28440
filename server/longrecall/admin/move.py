"""Moves a memory between SQLite and PostgreSQL."""

from contextlib import closing
from typing import Literal

from longrecall.errors import SetupError
from longrecall.folder import DataFolder
from longrecall.log import copy, open_log, schema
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
        if to == "sqlite" and copy.is_empty(postgres):
            raise SetupError("The database holds no memory. Check LONGRECALL_DATABASE_URL.")
        with closing(open_log(Settings(data=folder.path))) as sqlite:
            source, target = (sqlite, postgres) if to == "postgresql" else (postgres, sqlite)
            count = copy.copy_and_compare(source, target)
        if to == "postgresql":
            folder.moved.write_text("The log was moved to PostgreSQL.\n")
            delete_files(folder.log)
        else:
            folder.moved.unlink(missing_ok=True)
            with postgres.write() as db:
                schema.tables.drop_all(db)
    return count
