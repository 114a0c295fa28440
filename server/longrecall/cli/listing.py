"""`longrecall users`, `sessions`, `messages` and `status`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import click

from longrecall import limits
from longrecall.cli import options
from longrecall.cli.opening import opened
from longrecall.cli.terminal import say, say_json, say_message, say_model, say_table


@click.command()
@options.as_json
@options.source
def users(as_json: bool, url: str | None, data: str | None) -> None:
    """List the users."""
    with opened(url, data) as memory:
        found = list(every("users", memory.users))
    if as_json:
        say_json(users=found)
    else:
        say_table(["USER", "MESSAGES", "TO EMBED"], [(u.id, u.messages, u.pending) for u in found])


@click.command()
@options.user
@options.as_json
@options.source
def sessions(user: str, as_json: bool, url: str | None, data: str | None) -> None:
    """List a user's sessions, the latest last."""
    with opened(url, data) as memory:
        found = list(every("sessions", partial(memory.sessions, user)))
    found.sort(key=lambda session: session.last.timestamp() if session.last else 0)
    if as_json:
        say_json(sessions=found)
    else:
        rows = [(s.id, s.messages, s.first, s.last, s.expires) for s in found]
        say_table(["SESSION", "MESSAGES", "FIRST", "LAST", "EXPIRES"], rows)


@click.command()
@options.user
@click.option("--session", "-s", required=True, metavar="SESSION", help="Which session.")
@options.as_json
@options.source
def messages(user: str, session: str, as_json: bool, url: str | None, data: str | None) -> None:
    """Print a session."""
    with opened(url, data) as memory:
        found = every("messages", partial(memory.messages, user, session))
        if as_json:
            return say_json(messages=[m.model_dump(mode="json", exclude_unset=True) for m in found])
        for m in found:
            marks = [mark for mark in ("superseded", "interrupted") if getattr(m, mark)]
            say_message([m.timestamp, m.name or m.role, f"id {m.id}", *marks], m.text)
    return None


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


def every(name: str, read_page: Callable[..., Any]) -> Iterator[Any]:
    """The items that all the pages hold under this name."""
    after = None
    while True:
        page = read_page(limit=limits.PAGE, after=after)
        yield from getattr(page, name)
        if (after := page.next) is None:
            return
