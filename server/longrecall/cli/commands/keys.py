"""`longrecall key` and `longrecall keys`."""

import click

from longrecall.cli import options
from longrecall.cli.source import opened
from longrecall.cli.terminal import note, say, say_json, say_model, say_table
from longrecall.errors import SetupError


@click.command()
@options.data
def key(data: str | None) -> None:
    """Print the admin key."""
    from longrecall.folder import DataFolder
    from longrecall.settings import Settings

    settings = Settings.load_only(data=data, api_key=None)
    given = settings.api_key.get_secret_value() if settings.api_key else None
    if not (secret := given or DataFolder(settings.data).admin_key()):
        raise SetupError(
            f"{settings.data} holds no key. `longrecall serve` makes one at its first start, "
            "unless LONGRECALL_API_KEY is set for it."
        )
    say(secret)


@click.group()
def keys() -> None:
    """Make, list and revoke keys that are good for one user only."""


@keys.command()
@options.user
@click.option("--read-only", is_flag=True, help="It may not write or erase.")
@click.option("--llm", is_flag=True, help="It may chat, and so spend the LLM account.")
@click.option("--system", is_flag=True, help="It may write system and developer messages.")
@options.as_json
@options.source
def create(user: str, as_json: bool, url: str | None, data: str | None, **grants: bool) -> None:
    """Make a key, and print its secret, which is not shown again."""
    with opened(url, data) as memory:
        made = memory.keys.create(user, **grants)
    if as_json:
        say_model(made)
    else:
        say(made.secret)
        note(f"It is shown only now. `longrecall keys revoke {made.id}` revokes it.")


@keys.command("list")
@click.option("--user", "-u", metavar="USER", help="Only this user's.")
@options.as_json
@options.source
def list_keys(user: str | None, as_json: bool, url: str | None, data: str | None) -> None:
    """List the keys, without their secrets."""
    with opened(url, data) as memory:
        found = memory.keys.list(user)
    if as_json:
        say_json(keys=found)
    else:
        rows = [(k.id, k.user, k.read_only, k.llm, k.system, k.created) for k in found]
        say_table(["ID", "USER", "READ-ONLY", "LLM", "SYSTEM", "CREATED"], rows)


@keys.command()
@click.argument("id")
@options.source
def revoke(id: str, url: str | None, data: str | None) -> None:
    """Revoke the key with this ID."""
    with opened(url, data) as memory:
        memory.keys.revoke(id)
    say("Revoked.")
