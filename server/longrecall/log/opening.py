"""Opens the log that the settings name, at the current format."""

from sqlalchemy.exc import ProgrammingError

from longrecall.errors import SetupError
from longrecall.folder import DataFolder
from longrecall.log.database import Log
from longrecall.log.migrations import migrate
from longrecall.log.postgres import PostgresLog
from longrecall.log.sqlite import SqliteLog
from longrecall.settings import Settings


def open_log(settings: Settings) -> Log:
    log = _connect(settings)
    try:
        migrate(log)
    except ProgrammingError as error:
        log.close()
        cause = str(error.orig).partition("\n")[0]
        raise SetupError(
            f"The database cannot be used: {cause}. Check --database-url, whose user must own "
            "the database or a schema in it."
        ) from None
    except BaseException:
        log.close()
        raise
    return log


def _connect(settings: Settings) -> Log:
    if not settings.database_url:
        return SqliteLog(DataFolder(settings.data).log)
    terms = settings.model_dump_json(include={"qdrant_url", "qdrant_collection", "session_ttl"})
    url = settings.database_url.get_secret_value()
    return PostgresLog(url, settings.database_connections, terms)
