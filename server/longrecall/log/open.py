"""Opens the log that the settings name."""

from sqlalchemy.exc import ProgrammingError

from longrecall.errors import SetupError
from longrecall.folder import DataFolder
from longrecall.log import compaction, migrations, schema
from longrecall.log.database import Log
from longrecall.log.postgres import PostgresLog
from longrecall.log.sqlite import SqliteLog
from longrecall.settings import Settings


def open_log(settings: Settings) -> Log:
    """Opens it at the current format, upgrading it if need be. The caller must hold the folder."""
    log = connect(settings)
    try:
        found = migrations.format_of(log)
        if found is None:
            migrations.create(log)
        elif found == schema.FORMAT:
            compaction.finish(log)
        elif isinstance(log, SqliteLog):
            migrations.upgrade_sqlite(log)
            log = connect(settings)
        else:
            migrations.upgrade_postgres(log)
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


def connect(settings: Settings) -> Log:
    """Opens the log as it is, whatever its format."""
    if not settings.database_url:
        return SqliteLog(DataFolder(settings.data).log)
    shared = settings.model_dump_json(include={"qdrant_url", "qdrant_collection", "session_ttl"})
    url = settings.database_url.get_secret_value()
    return PostgresLog(url, settings.database_connections, f"{schema.FORMAT} {shared}")
