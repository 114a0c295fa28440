"""Opens the log that the settings name, at the current format."""

from longrecall.folder import DataFolder
from longrecall.log.database import Log
from longrecall.log.migrations import migrate
from longrecall.log.postgres import PostgresLog
from longrecall.log.sqlite import SqliteLog
from longrecall.settings import Settings


def open_log(settings: Settings) -> Log:
    url = settings.database_url
    log = PostgresLog(url.get_secret_value()) if url else SqliteLog(DataFolder(settings.data).log)
    try:
        migrate(log)
    except BaseException:
        log.close()
        raise
    return log
