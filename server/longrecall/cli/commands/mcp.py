"""`longrecall mcp`."""

import threading
from contextlib import ExitStack, suppress

import click

from longrecall.cli import options
from longrecall.cli.terminal import local_zone
from longrecall.errors import LongrecallError


@click.command()
@options.user
@options.timezone
@options.source
def mcp(user: str, timezone: str | None, url: str | None, data: str | None) -> None:
    """Give an MCP host tools for a user's messages and facts.

    It speaks over standard input and output. If no server runs on the data folder, it starts one,
    which other hosts share and which stops after the last of them.
    """
    from longrecall.cli import shared_server
    from longrecall.client import Client
    from longrecall.client.address import chosen_url
    from longrecall.fields import Id, Zone, checked
    from longrecall.folder import DataFolder
    from longrecall.settings import Settings

    user, timezone = checked(Id, user, "user"), checked(Zone, timezone or local_zone(), "timezone")
    folder, url = DataFolder(Settings.load_only(data=data).data), chosen_url(url, data)

    def ensure_server() -> None:
        if not url:
            shared_server.ensure_server(folder)

    def warm_up() -> None:
        # A failure is met again by the first tool call, which can report it.
        with suppress(LongrecallError):
            ensure_server()

    with ExitStack() as held:
        if not url:
            folder.create()
            held.enter_context(shared_server.lease(folder))
        threading.Thread(target=warm_up, daemon=True).start()
        from longrecall.mcp.tools import Tools, create_server

        client = held.enter_context(Client(url, data=folder.path))
        create_server(Tools(client, user, timezone, ensure_server)).run()
