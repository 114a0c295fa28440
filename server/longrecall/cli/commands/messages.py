"""`longrecall users`, `sessions`, `messages`, `title`, `correct` and `forget`."""

import sys
from contextlib import redirect_stdout
from functools import partial
from typing import TYPE_CHECKING

import click

from longrecall.cli import options
from longrecall.cli.source import opened
from longrecall.cli.terminal import counted, say, say_json, say_message, say_table
from longrecall.pages import all_pages

if TYPE_CHECKING:
    from longrecall.interface import MemoryVerbs
    from longrecall.results import Mentions

_common = options.together(options.as_json, options.source)
_session = click.option("--session", "-s", required=True, metavar="SESSION", help="Which session.")


@click.command()
@_common
def users(as_json: bool, url: str | None, data: str | None) -> None:
    """List the users."""
    with opened(url, data) as memory:
        found = list(all_pages("users", memory.users))
    if as_json:
        say_json(users=found)
    else:
        say_table(["USER", "MESSAGES", "TO EMBED"], [(u.id, u.messages, u.pending) for u in found])


@click.command()
@options.user
@click.option("--query", "-q", default="", metavar="WORDS", help="Words of the title or id.")
@_common
def sessions(user: str, query: str, as_json: bool, url: str | None, data: str | None) -> None:
    """List a user's sessions, the latest last."""
    with opened(url, data) as memory:
        found = list(all_pages("sessions", partial(memory.sessions, user, query=query)))
    found.sort(key=lambda session: session.last.timestamp() if session.last else 0)
    if as_json:
        say_json(sessions=found)
    else:
        rows = [(s.id, s.messages, s.first, s.last, s.expires, s.title) for s in found]
        say_table(["SESSION", "MESSAGES", "FIRST", "LAST", "EXPIRES", "TITLE"], rows)


@click.command()
@options.user
@_session
@_common
def messages(user: str, session: str, as_json: bool, url: str | None, data: str | None) -> None:
    """Print a session."""
    with opened(url, data) as memory:
        found = all_pages("messages", partial(memory.messages, user, session))
        if as_json:
            return say_json(messages=[m.model_dump(mode="json", exclude_unset=True) for m in found])
        for m in found:
            marks = [mark for mark in ("superseded", "interrupted") if getattr(m, mark)]
            say_message([m.timestamp, m.name or m.role, f"id {m.id}", *marks], m.text)
    return None


@click.command()
@click.argument("text")
@options.user
@_session
@options.source
def title(text: str, user: str, session: str, url: str | None, data: str | None) -> None:
    """Give a session a title. An empty TEXT takes it away."""
    with opened(url, data) as memory:
        memory.set_title(user, session, text or None)


@click.command()
@click.argument("text")
@options.user
@click.option("--message", "-m", required=True, metavar="ID", help="Which message.")
@_common
def correct(
    text: str, user: str, message: str, as_json: bool, url: str | None, data: str | None
) -> None:
    """Replace a message's text. The old wording is erased, and later messages stay."""
    with opened(url, data) as memory:
        new = memory.correct(user, message, text, wait=True)
    if as_json:
        say_json(**new.model_dump(mode="json", exclude_unset=True))
    else:
        say_message([new.timestamp, new.name or new.role, f"id {new.id}"], new.text)


@click.command()
@options.user
@click.option("--session", "-s", metavar="SESSION", help="Only this session.")
@click.option("--message", "-m", metavar="ID", help="Only this message.")
@click.option(
    "--about", "-a", metavar="SUBJECT", help="Only what bears on this. It is shown first."
)
@click.option("--keep", multiple=True, metavar="ID", help="Leave this out of what --about finds.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@_common
def forget(
    user: str,
    session: str | None,
    message: str | None,
    about: str | None,
    keep: tuple[str, ...],
    yes: bool,
    as_json: bool,
    url: str | None,
    data: str | None,
) -> None:
    """Erase a message, a session, a subject, or all that a user has."""
    if sum(each is not None for each in (session, message, about)) > 1:
        raise click.UsageError("Give only one of --session, --message and --about.")
    if keep and about is None:
        raise click.UsageError("--keep needs --about.")
    noun = "message" if about is None else "item"
    with opened(url, data) as memory:
        if about is not None:
            ids = _show_mentions(memory, user, about, keep)
            what, erase = counted(len(ids), noun), partial(memory.forget, user, ids)
            yes = yes or not ids
        elif message is not None:
            what, erase = f"the message {message!r}", partial(memory.forget_message, user, message)
        elif session is not None:
            what, erase = f"the session {session!r}", partial(memory.forget_session, user, session)
        else:
            what, erase = "every message, fact and key", partial(memory.forget_user, user)
        if not yes:
            click.confirm(f"Erase {what} of {user!r} for good?", abort=True, err=True)
        deleted = erase()
    if as_json:
        say_json(deleted=deleted)
    else:
        say(f"Erased {counted(deleted, noun)}.")


def _show_mentions(
    memory: "MemoryVerbs", user: str, subject: str, keep: tuple[str, ...]
) -> list[str]:
    """Shows what would go beside the question, on standard error. Returns its ids."""
    found = _without(memory.mentions(user, subject), set(keep))
    with redirect_stdout(sys.stderr):
        for hit in found.matches:
            part = ["excerpt: the whole message goes"] if hit.excerpt else []
            heading = [
                hit.timestamp,
                hit.name or hit.role,
                f"session {hit.session}",
                f"id {hit.id}",
            ]
            say_message(heading + part, hit.text)
        for fact in found.facts:
            say_message([fact.timestamp, fact.kind, f"id {fact.id}"], fact.text)
    return found.ids


def _without(found: "Mentions", keep: set[str]) -> "Mentions":
    """A message that is kept keeps its facts, and a fact cannot outlive its messages."""
    if unknown := keep.difference(found.ids):
        raise click.UsageError(f"--keep: {min(unknown)!r} is not among what was found.")
    going = set(found.ids) - keep
    for fact in found.facts:
        if fact.id in keep and fact.sources and going.issuperset(fact.sources):
            raise click.UsageError(
                f"--keep: {fact.id!r} would go with its message. Keep {fact.sources[-1]!r}."
            )
    matches = [hit for hit in found.matches if hit.id in going]
    facts = [fact for fact in found.facts if keep.isdisjoint([fact.id, *fact.sources])]
    return found.model_copy(update={"matches": matches, "facts": facts})
