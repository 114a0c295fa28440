"""docs/cli.md ends in the commands' own help. `python -m tests.cli.test_reference` renews it."""

from pathlib import Path

import click

from longrecall.cli import main

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"
MARK = "<!-- The rest is written by `python -m tests.cli.test_reference`. -->\n"


def reference(command=main, name="longrecall", parent=None):
    context = click.Context(command, parent, name, terminal_width=96, **command.context_settings)
    text = f"\n## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    inner = getattr(command, "commands", {})
    return text + "".join(reference(inner[name], name, context) for name in inner)


def test_the_page_of_commands_is_their_help():
    assert PAGE.read_text().partition(MARK)[2] == reference(), __doc__


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition(MARK)[0] + MARK + reference())
