"""`longrecall move`."""

from typing import Any, Literal

import click

from longrecall.cli import options
from longrecall.cli.terminal import counted, say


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
    from longrecall.memory import moving
    from longrecall.settings import Settings

    count = moving.move(Settings.load(**given), to)
    start = "with" if to == "postgresql" else "without"
    say(f"Moved {counted(count, 'message')}. From now on, start {start} the database's URL.")
