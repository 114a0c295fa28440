"""`longrecall forget`."""

from functools import partial

import click

from longrecall.cli import options
from longrecall.cli.opening import opened
from longrecall.cli.terminal import counted, say, say_json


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
            what, erase = "every message and key", partial(memory.forget_user, user)
        if not yes:
            click.confirm(f"Erase {what} of {user!r} for good?", abort=True, err=True)
        deleted = erase()
    if as_json:
        say_json(deleted=deleted)
    else:
        say(f"Erased {counted(deleted, 'message')}.")
