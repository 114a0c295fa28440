"""`longrecall users`, `sessions`, `messages` and `forget`."""

from functools import partial

import click

from longrecall.cli import options
from longrecall.cli.source import all_pages, opened
from longrecall.cli.terminal import counted, say, say_json, say_message, say_table


@click.command()
@options.as_json
@options.source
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
@options.as_json
@options.source
def sessions(user: str, as_json: bool, url: str | None, data: str | None) -> None:
    """List a user's sessions, the latest last."""
    with opened(url, data) as memory:
        found = list(all_pages("sessions", partial(memory.sessions, user)))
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
        found = all_pages("messages", partial(memory.messages, user, session))
        if as_json:
            return say_json(messages=[m.model_dump(mode="json", exclude_unset=True) for m in found])
        for m in found:
            marks = [mark for mark in ("superseded", "interrupted") if getattr(m, mark)]
            say_message([m.timestamp, m.name or m.role, f"id {m.id}", *marks], m.text)
    return None


@click.command()
@options.user
@click.option("--session", "-s", metavar="SESSION", help="Only this session.")
@click.option("--message", "-m", metavar="ID", help="Only this message.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@options.as_json
@options.source
def forget(
    user: str,
    session: str | None,
    message: str | None,
    yes: bool,
    as_json: bool,
    url: str | None,
    data: str | None,
) -> None:
    """Erase a message, a session, or all that a user has."""
    if session is not None and message is not None:
        raise click.UsageError("Give --session or --message, not both.")
    with opened(url, data) as memory:
        if message is not None:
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
        say(f"Erased {counted(deleted, 'message')}.")
