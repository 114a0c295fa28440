"""Puts the commands together, and turns errors into one line."""

from typing import Any

import click

from longrecall.cli.serve import serve
from longrecall.errors import LongrecallError


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except LongrecallError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, commands=[serve])
def main() -> None:
    """Long-term memory for assistants."""
