"""`longrecall recall` and `longrecall search`."""

import json
from typing import Any

import click

from longrecall.cli import options
from longrecall.cli.source import opened
from longrecall.cli.terminal import (
    counted,
    local_zone,
    note,
    say,
    say_json,
    say_message,
    say_model,
)

_lookup = options.together(
    options.user,
    click.option("--session", "-s", metavar="SESSION", help="The conversation under way."),
    click.option("--scope", type=click.Choice(["user", "session"]), help="Where to look."),
    click.option("--since", metavar="TIME", help="Only messages from then on (ISO 8601)."),
    click.option("--until", metavar="TIME", help="Only messages until then."),
    click.option("--now", metavar="TIME", help="The moment of asking."),
    options.timezone,
    click.option("--role", "roles", multiple=True, metavar="ROLE", help="Only these; repeatable."),
    click.option("--explain", is_flag=True, help="Show each signal's share of a score."),
)


@click.command()
@click.argument("query", nargs=-1)
@_lookup
@click.option("--budget", type=int, metavar="TOKENS", help="Of the whole prompt. Default: 8000.")
@click.option("--recall-budget", type=int, metavar="TOKENS", help="Of passages. Default: 2000.")
@click.option(
    "--fact-budget",
    type=int,
    metavar="TOKENS",
    help="Of facts. Default: 500 with the recall strategy, else 0.",
)
@click.option("--strategy", metavar="NAME", help="recall, full, window, truncate, summary, hybrid.")
@click.option("--recent", type=int, metavar="N", help="How many newest messages stay verbatim.")
@click.option("--top-k", "-k", type=int, metavar="N", help="The most passages.")
@click.option("--system", metavar="TEXT", help="A system prompt.")
@click.option(
    "--format",
    type=click.Choice(["openai", "anthropic", "responses"]),
    help="The API to write the prompt for. Default: openai.",
)
@options.as_json
@options.source
def recall(
    query: tuple[str, ...],
    user: str,
    as_json: bool,
    url: str | None,
    data: str | None,
    **given: Any,
) -> None:
    """Print the prompt that a model would get for QUERY.

    Without QUERY it is for the newest user message of --session.
    """
    if not query and given["session"] is None:
        raise click.UsageError("Give a QUERY, or a --session to recall for.")
    with opened(url, data) as memory:
        found = memory.recall(user, " ".join(query) or None, **_fields(given))
    if as_json:
        return say_model(found)
    system = [{"role": "system", "content": found.system}] if found.system else []
    for message in (*system, *found.messages):
        # An item of Responses, such as a call, has no role.
        content = message.get("content") or message.get("tool_calls") or ""
        content = content if "role" in message else message
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        say_message([message.get("role") or message["type"]], text)
    for hit in found.recalled:
        if hit.explain:
            say(f"{hit.id}  {hit.score:.2f} = {_shares(hit.explain)}")
    note(
        f"{found.tokens:,} of {found.budget:,} tokens, {counted(len(found.facts), 'fact')}, "
        f"{counted(len(found.recalled), 'passage')}, confidence {found.confidence:.2f}."
    )
    if found.pending:
        note(f"{counted(found.pending, 'message')} can so far be found by words only.")
    return None


@click.command()
@click.argument("query", nargs=-1, required=True)
@_lookup
@click.option("--top-k", "-k", type=int, metavar="N", help="How many messages. Default: 10.")
@options.as_json
@options.source
def search(
    query: tuple[str, ...],
    user: str,
    as_json: bool,
    url: str | None,
    data: str | None,
    **given: Any,
) -> None:
    """List the messages that best match QUERY, best first."""
    with opened(url, data) as memory:
        hits = memory.search(user, " ".join(query), **_fields(given))
    if as_json:
        return say_json(hits=hits)
    for hit in hits:
        score = f"score {hit.score:.2f}" + (f" = {_shares(hit.explain)}" if hit.explain else "")
        location = f"session {hit.session}", f"id {hit.id}"
        say_message([hit.timestamp, hit.name or hit.role, *location, score], hit.text)
    if not hits:
        note("No messages. `longrecall users` lists who has some.")
    return None


def _fields(given: dict[str, Any]) -> dict[str, Any]:
    fields = {name: value for name, value in given.items() if value not in (None, ())}
    return {"timezone": local_zone()} | fields


def _shares(explain: dict[str, float]) -> str:
    largest = sorted(explain.items(), key=lambda share: -abs(share[1]))
    return ", ".join(f"{name} {share:+.2f}" for name, share in largest if abs(share) >= 0.005)
