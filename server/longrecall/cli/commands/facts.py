"""`longrecall facts`."""

from typing import TYPE_CHECKING, Any

import click

from longrecall.cli import options
from longrecall.cli.source import all_pages, opened
from longrecall.cli.terminal import say, say_json, say_message, say_model

if TYPE_CHECKING:
    from longrecall.results import Fact

_KIND = click.Choice(["fact", "instruction"])
_common = options.together(options.user, options.as_json, options.source)


@click.group()
def facts() -> None:
    """List, add, pin, change and dismiss what is known of a user."""


@facts.command("list")
@_common
def list_facts(user: str, as_json: bool, url: str | None, data: str | None) -> None:
    """List a user's facts and standing instructions."""
    with opened(url, data) as memory:
        found = list(all_pages("facts", lambda **page: memory.facts.list(user, **page)))
    if as_json:
        return say_json(facts=found)
    for fact in found:
        _say_fact(fact, as_json)
    return None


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
@click.option("--kind", type=_KIND)
@click.option("--pin/--unpin", "pinned", default=None, help="Whether it is in every prompt.")
@_common
def change(
    id: str, user: str, as_json: bool, url: str | None, data: str | None, **given: Any
) -> None:
    """Reword, pin or unpin the fact with this ID."""
    with opened(url, data) as memory:
        _say_fact(memory.facts.change(user, id, **given), as_json)


@facts.command()
@click.argument("id")
@_common
def dismiss(id: str, user: str, as_json: bool, url: str | None, data: str | None) -> None:
    """Dismiss the fact with this ID for good. Its messages stay."""
    with opened(url, data) as memory:
        deleted = memory.facts.dismiss(user, id)
    if as_json:
        say_json(deleted=deleted)
    else:
        say(
            "Dismissed."
            if deleted
            else "There is no such fact. `longrecall facts list` has the ids."
        )


def _say_fact(fact: "Fact", as_json: bool) -> None:
    if as_json:
        say_model(fact)
    else:
        pinned = ["pinned"] if fact.pinned else []
        say_message([fact.timestamp, fact.kind, fact.origin, *pinned, f"id {fact.id}"], fact.text)
