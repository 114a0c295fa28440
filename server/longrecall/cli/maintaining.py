"""`longrecall reindex`, `backup` and `compact`."""

from pathlib import Path
from typing import Any

import click

from longrecall.cli import options
from longrecall.cli.opening import require_memory
from longrecall.cli.terminal import counted, progress, say


@click.command()
@options.data
@options.model
@options.qdrant
@options.database
def reindex(**given: Any) -> None:
    """Rebuild the index from the log, or change the model.

    Stop the server first. If it is interrupted, run it again to go on.
    """
    from longrecall.memory import maintenance
    from longrecall.settings import Settings

    require_memory(settings := Settings.load(**given))
    with progress() as show:
        maintenance.reindex(
            settings, lambda step, done, total: show(lambda: f"{step}: {done:,} of {total:,}")
        )
    say("The index is rebuilt.")


@click.command()
@click.argument("destination", metavar="DIR", type=click.Path(path_type=Path))
@options.data
@options.database
def backup(destination: Path, **given: Any) -> None:
    """Copy the memory into a new data folder, even while it is served."""
    from longrecall.memory import maintenance
    from longrecall.settings import Settings

    count = maintenance.backup(Settings.load(**given), destination)
    say(f"Copied {counted(count, 'message')}. Serve them with --data {destination}")


@click.command()
@options.data
@options.database
def compact(**given: Any) -> None:
    """Give the space of erased messages back to the disk.

    Stop the server first. It works on a full disk, and is finished at the next start if it is
    interrupted.
    """
    from longrecall.memory import maintenance
    from longrecall.settings import Settings

    require_memory(settings := Settings.load(**given))
    maintenance.compact(settings)
    say("The log is compacted.")
