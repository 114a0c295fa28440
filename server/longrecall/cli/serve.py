"""`longrecall serve`."""

import logging
from typing import Any

import click


@click.command()
@click.option("--data", metavar="DIR")
@click.option("--host")
@click.option("--port", type=int)
@click.option("--model", metavar="NAME_OR_FOLDER")
@click.option("--runtime", type=click.Choice(["auto", "onnx", "torch"]))
@click.option("--qdrant-url", metavar="URL")
@click.option("--database-url", metavar="URL")
@click.option("--llm-url", metavar="URL")
@click.option("--llm-model", metavar="NAME")
@click.option("--summary-model", metavar="NAME")
@click.option("--session-ttl", metavar="DURATION")
def serve(**given: Any) -> None:
    """Run the server."""
    from longrecall.api import serving
    from longrecall.settings import Settings

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    for package in "longrecall", "longrecall_embeddings":
        logging.getLogger(package).setLevel(logging.INFO)
    serving.serve(Settings.load(**given), lambda url: click.echo(f"Ready at {url}"))
