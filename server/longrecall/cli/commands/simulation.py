"""`longrecall simulate`: what each history strategy costs, and what it keeps."""

from pathlib import Path

import click

from longrecall import limits
from longrecall.cli import options
from longrecall.cli.terminal import progress, say_json


@click.command()
@click.argument("file", required=False, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--at",
    "stops",
    type=click.IntRange(1, 10_000),
    multiple=True,
    default=(50, 100, 500),
    show_default=True,
    metavar="MESSAGE",
    help="A message to report at. May be repeated.",
)
@click.option(
    "--budget",
    type=click.IntRange(1, limits.BUDGET),
    default=8000,
    show_default=True,
    metavar="TOKENS",
    help="For every strategy but full, which is given what it needs.",
)
@click.option(
    "--price",
    type=click.FloatRange(0, 1e6),
    default=2.5,
    show_default=True,
    metavar="DOLLARS",
    help="For a million prompt tokens.",
)
@options.as_json
@options.plot("the last report")
def simulate(
    file: Path | None,
    stops: tuple[int, ...],
    budget: int,
    price: float,
    as_json: bool,
    plot: Path | None,
) -> None:
    """Compare the history strategies on one conversation.

    FILE is anything that `import` takes; without it a conversation is made up. Facts are planted in
    it, to see which reach the prompt later. No language model is called, and your own memory is not
    touched.
    """
    from rich.console import Console

    from longrecall.simulation import report, script
    from longrecall.simulation.play import Row, play

    played = script.read(file, max(stops)) if file else script.made_up(max(stops))
    rows: list[Row] = []
    with progress() as show:
        for done, more in enumerate(play(played, stops, budget, price), 1):
            show(f"Message {done} of {len(played.messages)}".format)
            rows += more
    if as_json:
        say_json(budget=budget, price=price, rows=rows)
    else:
        Console().print(report.table(rows))
    if plot:
        report.plot(rows, plot)
