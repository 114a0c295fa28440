"""`longrecall move`."""

from typing import Any, Literal

import click


@click.command()
@click.option(
    "--to",
    type=click.Choice(["postgresql", "sqlite"]),
    required=True,
    help="Where the memory is to be.",
)
@click.option("--data", metavar="DIR", help="The data folder, which has or gets the SQLite log.")
@click.option("--database-url", metavar="URL", help="The PostgreSQL database.")
def move(to: Literal["postgresql", "sqlite"], **given: Any) -> None:
    """Move a memory from SQLite to PostgreSQL, or back.

    Stop the servers first. The original is removed once the copy has been compared with it.
    """
    from longrecall.memory import moving
    from longrecall.settings import Settings

    count = moving.move(Settings.load(**given), to)
    start = "with" if to == "postgresql" else "without"
    click.echo(f"Moved {count:,} messages. From now on, start {start} the database's URL.")
