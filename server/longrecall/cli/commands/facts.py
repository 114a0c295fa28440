"""`longrecall facts`."""

from typing import TYPE_CHECKING, Any

import click

from longrecall.cli import options
from longrecall.cli.source import opened
from longrecall.cli.terminal import counted, note, say, say_json, say_message, say_model
from longrecall.errors import NotFound
from longrecall.pages import all_pages

if TYPE_CHECKING:
    from longrecall.results import Fact

_KIND = click.Choice(["fact", "instruction"])
_common = options.together(options.user, options.as_json, options.source)


class _ListsByDefault(click.Group):
    """Lets `facts --user ana` list, as `sessions --user ana` does."""

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        if args and args[0].startswith("-") and args[0] not in context.help_option_names:
            args = ["list", *args]
        return super().parse_args(context, args)


@click.group(cls=_ListsByDefault)
def facts() -> None:
    """List, add, pin, change and dismiss what is known of a user.

    With options and no command, it lists.
    """


@facts.command("list")
@_common
def list_facts(user: str, as_json: bool, url: str | None, data: str | None) -> None:
    """List a user's facts and standing instructions."""
    with opened(url, data) as memory:
        found = list(all_pages("facts", lambda **page: memory.facts.list(user, **page)))
        pending = memory.progress(user).pending
    if as_json:
        say_json(facts=found)
    else:
        for fact in found:
            _say_fact(fact, as_json)
    if pending:
        note(f"{counted(pending, 'message')} must still be read for facts.")
    elif not found and not as_json:
        note("No facts. `longrecall facts add` adds one, and `longrecall users` lists the users.")


@facts.command()
@click.argument("text", nargs=-1, required=True)
@click.option("--kind", type=_KIND, default="fact", help="Default: fact.")
@click.option("--pin", "pinned", is_flag=True, help="Put it in every prompt that has facts.")
@_common
def add(
    text: tuple[str, ...], user: str, as_json: bool, url: str | None, data: str | None, **given: Any
) -> None:
    """Add a fact or a standing instruction."""
    with opened(url, data, create=True) as memory:
        _say_fact(memory.facts.add(user, " ".join(text), **given), as_json)


@facts.command()
@click.argument("id")
@click.option("--text", help="Its new wording.")
@click.option("--kind", type=_KIND, help="Its new kind.")
@click.option("--pin/--unpin", "pinned", default=None, help="Whether it is in every prompt.")
@_common
def change(
    id: str, user: str, as_json: bool, url: str | None, data: str | None, **given: Any
) -> None:
    """Change the fact with this ID. Its messages stay as they are."""
    if all(value is None for value in given.values()):
        raise click.UsageError("Give --text, --kind, --pin or --unpin.")
    with opened(url, data) as memory:
        _say_fact(memory.facts.change(user, id, **given), as_json)


@facts.command()
@click.argument("id")
@_common
@click.pass_context
def pin(context: click.Context, /, **given: Any) -> None:
    """Put the fact with this ID in every prompt that has facts."""
    context.invoke(change, pinned=True, **given)


@facts.command()
@click.argument("id")
@_common
@click.pass_context
def unpin(context: click.Context, /, **given: Any) -> None:
    """Show the fact with this ID only where it bears on the request."""
    context.invoke(change, pinned=False, **given)


@facts.command()
@click.argument("id")
@_common
def dismiss(id: str, user: str, as_json: bool, url: str | None, data: str | None) -> None:
    """Dismiss the fact with this ID for good. Its messages stay."""
    with opened(url, data) as memory:
        deleted = memory.facts.dismiss(user, id)
    if not deleted:
        raise NotFound("This user has no fact with this id. List their facts to see the ids.")
    if as_json:
        say_json(deleted=deleted)
    else:
        say("Dismissed.")


def _say_fact(fact: "Fact", as_json: bool) -> None:
    if as_json:
        say_model(fact)
    else:
        pinned = ["pinned"] if fact.pinned else []
        say_message([fact.timestamp, fact.kind, fact.origin, *pinned, f"id {fact.id}"], fact.text)
