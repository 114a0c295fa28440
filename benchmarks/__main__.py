"""Measures speed, side by side in one run: `python -m benchmarks --help`."""

import json
import os
import tempfile
from pathlib import Path

import click

from benchmarks import (
    capacity,
    integrations,
    interfaces,
    load,
    peers,
    plot,
    postgres,
    prefix,
    proxy,
    sizes,
    strategies,
)
from benchmarks.history import History

_PARTS = {
    "peers": peers.measure,
    "sizes": sizes.measure,
    "load": load.measure,
    "interfaces": interfaces.measure,
    "strategies": lambda history, scratch: strategies.measure(),
    "proxy": lambda history, scratch: proxy.measure(),
    "integrations": lambda history, scratch: integrations.measure(scratch),
    "prefix": lambda history, scratch: prefix.measure(),
    "postgres": postgres.measure,
    "capacity": capacity.measure,
    "crowd": sizes.measure_crowd,
}
_NEED_POSTGRES = ("postgres", "capacity")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(_PARTS)))
@click.option("--history", type=Path, help="A file as `longrecall eval` reads; else made-up text.")
@click.option("--plot", "picture", type=Path, help="Draw the peers and the sizes into this file.")
def main(parts, history, picture):
    """Runs the named parts, or all, and prints the figures of each as JSON.

    BENCHMARK_MEM0_PYTHON names the Python of an environment with mem0ai and
    sentence-transformers, and LONGRECALL_TEST_DATABASE_URL a PostgreSQL. Without them, those
    figures are left out. BENCHMARK_CROWD is the number of users in `crowd`, by default 2,000.
    """
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in parts or _PARTS:
            if name in _NEED_POSTGRES and not os.getenv("LONGRECALL_TEST_DATABASE_URL"):
                click.echo(f"{name}: left out, as no PostgreSQL is named", err=True)
                continue
            figures[name] = _PARTS[name](History(history), Path(scratch))
            click.echo(json.dumps({name: figures[name]}, indent=2))
    if picture:
        plot.draw(figures["peers"], figures["sizes"], picture)


main()
