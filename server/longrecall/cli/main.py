"""Puts the commands together, and turns errors into one line."""

import io
import sys
from typing import Any

import click

from longrecall.cli.commands.admin import backup, compact, move, reindex, status
from longrecall.cli.commands.evaluation import evaluate
from longrecall.cli.commands.facts import facts
from longrecall.cli.commands.keys import key, keys
from longrecall.cli.commands.mcp import mcp
from longrecall.cli.commands.messages import correct, forget, messages, sessions, title, users
from longrecall.cli.commands.recall import recall, search
from longrecall.cli.commands.server import serve
from longrecall.cli.commands.simulation import simulate
from longrecall.cli.commands.transfer import export, import_
from longrecall.cli.terminal import plain
from longrecall.errors import LongrecallError


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise  # click ends quietly.
        except (LongrecallError, OSError) as error:
            raise click.ClickException(plain(str(error))) from None


@click.group(
    cls=_Commands,
    commands=[
        *(serve, import_, recall, search, users, sessions, messages, facts, export),
        *(title, correct, forget),
        *(mcp, status, key, keys, backup, compact, reindex, move, evaluate, simulate),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="longrecall")
def main() -> None:
    """Long-term memory for assistants.

    A command goes through the server at --url, or the one that runs on the data folder. With
    neither it opens the folder itself. A server's key is LONGRECALL_API_KEY, or the folder's own.

    \b
      longrecall import chatgpt-export.zip --user ana
      longrecall recall --user ana "Which wall colour did I choose?"
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
