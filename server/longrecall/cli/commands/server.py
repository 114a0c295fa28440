"""`longrecall serve`."""

import logging
import signal
import threading
from typing import Any

import click

from longrecall.cli import options
from longrecall.cli.options import setting


@click.command()
@options.data
@setting("host", "ADDRESS", "Where to listen. Default: 127.0.0.1.")
@setting("port", "PORT", "Default: 8765; 0 takes a free one.", type=int)
@options.model
@options.qdrant
@options.database
@setting("llm-url", "URL", "An OpenAI-compatible server, for chat and summaries.")
@setting("llm-model", "NAME", "Its model, where a request names none.")
@setting("anthropic-url", "URL", "A server of Anthropic's Messages API, for /v1/messages.")
@setting("summary-model", "NAME", "The model that writes summaries.")
@setting("extract-model", "NAME", "A model that writes facts from new turns. Default: none.")
@setting("user-header", "NAME", "Names the user of a chat at /v1. Default: X-Longrecall-User.")
@setting("session-header", "NAME", "Names its session. Default: X-Longrecall-Session.")
@setting("budget", "TOKENS", "Of every recall and chat that gives none.", type=int)
@setting("strategy", "NAME", "Of every recall and chat that gives none.")
@setting("layout", "NAME", "Of every recall and chat that gives none.")
@setting("recall-budget", "TOKENS", "Of every recall and chat that gives none.", type=int)
@setting("fact-budget", "TOKENS", "Of every recall and chat that gives none.", type=int)
@setting("session-ttl", "DURATION", "Erase sessions that go unused for this long, such as 30d.")
@click.option("--while-needed", is_flag=True, hidden=True)
def serve(while_needed: bool, **given: Any) -> None:
    """Run the server, with its API and its page.

    \b
    Secrets are variables only:
      LONGRECALL_API_KEY            the admin key; else one is made in the data folder
      LONGRECALL_LLM_API_KEY        for --llm-url
      LONGRECALL_ANTHROPIC_API_KEY  for --anthropic-url
      LONGRECALL_QDRANT_API_KEY     for --qdrant-url
    """
    import shlex

    from longrecall.api import server
    from longrecall.cli.shared_server import wait_until_unneeded
    from longrecall.folder import DataFolder
    from longrecall.memory.open import as_last_served
    from longrecall.settings import Settings

    settings = Settings.load(**given)
    command = "longrecall key" + (f" --data {shlex.quote(given['data'])}" if given["data"] else "")
    key = "in LONGRECALL_API_KEY" if settings.api_key else f"that `{command}` prints"

    def stop_when_unneeded() -> None:
        wait_until_unneeded(DataFolder(settings.data))
        signal.raise_signal(signal.SIGTERM)

    def on_ready(url: str) -> None:
        click.echo(f"Ready at {url}\nOpen that in a browser, and paste the key {key}.")
        if while_needed:
            threading.Thread(target=stop_when_unneeded, daemon=True).start()

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    for package in "longrecall", "longrecall_embeddings":
        logging.getLogger(package).setLevel(logging.INFO)
    server.serve(as_last_served(settings) if while_needed else settings, on_ready)
