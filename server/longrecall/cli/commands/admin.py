"""`longrecall status`, `reindex`, `backup`, `compact` and `move`."""

from pathlib import Path
from typing import Any, Literal

import click

from longrecall.cli import options
from longrecall.cli.source import opened, require_memory
from longrecall.cli.terminal import counted, progress, say, say_model


@click.command()
@options.as_json
@options.source
def status(as_json: bool, url: str | None, data: str | None) -> None:
    """Show how much is stored, and what is left to embed."""
    from longrecall.client import Client

    with opened(url, data) as memory:
        found = memory.status()
        server = memory.url if isinstance(memory, Client) else "none is running"
    if as_json:
        return say_model(found)
    for name, value in [("server", server), *found]:
        say(f"{name:<10}{value}")
    return None


@click.command()
@options.data
@options.model
@options.qdrant
@options.database
def reindex(**given: Any) -> None:
    """Rebuild the index from the log, or change the model.

    Stop the server first. If it is interrupted, run it again to go on.
    """
    from longrecall.admin.reindex import reindex as reindex_memory
    from longrecall.settings import Settings

    require_memory(settings := Settings.load(**given))
    with progress() as show:
        reindex_memory(
            settings, lambda step, done, total: show(lambda: f"{step}: {done:,} of {total:,}")
        )
    say("The index is rebuilt.")


@click.command()
@click.argument("destination", metavar="DIR", type=click.Path(path_type=Path))
@options.data
@options.database
def backup(destination: Path, **given: Any) -> None:
    """Copy the memory into a new data folder, even while it is served."""
    from longrecall.admin.backup import backup as backup_memory
    from longrecall.settings import Settings

    count = backup_memory(Settings.load(**given), destination)
    say(f"Copied {counted(count, 'message')}. Serve them with --data {destination}")


@click.command()
@options.data
@options.database
def compact(**given: Any) -> None:
    """Give the space of erased messages back to the disk.

    Stop the server first. It works on a full disk, and is finished at the next start if it is
    interrupted.
    """
    from longrecall.admin.compact import compact as compact_memory
    from longrecall.settings import Settings

    require_memory(settings := Settings.load(**given))
    compact_memory(settings)
    say("The log is compacted.")


@click.command()
@click.option(
    "--to",
    type=click.Choice(["postgresql", "sqlite"]),
    required=True,
    help="Where the memory is to be.",
)
@options.data
@options.database
def move(to: Literal["postgresql", "sqlite"], **given: Any) -> None:
    """Move a memory from SQLite to PostgreSQL, or back.

    Stop the servers first. The original is removed once the copy has been compared with it.
    """
    from longrecall.admin.move import move as move_log
    from longrecall.settings import Settings

    count = move_log(Settings.load(**given), to)
    start = "with" if to == "postgresql" else "without"
    say(f"Moved {counted(count, 'message')}. From now on, start {start} the database's URL.")
