"""`longrecall eval`: how much of the evidence for labelled questions is recalled."""

import json
from pathlib import Path

import click

from longrecall import limits
from longrecall.cli import options


@click.command("eval")
@click.argument(
    "paths",
    metavar="FILE...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
)
@click.option(
    "--budget",
    "budgets",
    type=click.IntRange(50, limits.BUDGET),
    multiple=True,
    default=(500, 1000, 2000, 4000),
    show_default=True,
    metavar="TOKENS",
    help="A budget to score. May be repeated.",
)
@click.option("--model", envvar="LONGRECALL_MODEL", help="The embedding model's name or folder.")
@click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder that keeps vectors for the next run.",
)
@options.as_json
@options.plot("recall against budget")
def evaluate(
    paths: tuple[Path, ...],
    budgets: tuple[int, ...],
    model: str | None,
    cache: Path | None,
    as_json: bool,
    plot: Path | None,
) -> None:
    """Score recall on histories with labelled questions.

    Each FILE is a history in JSON, or a folder of them; those of one folder are scored together.
    They are stored in a temporary memory, so your own is not touched.
    """
    from rich.console import Console
    from rich.progress import track

    from longrecall.evaluation import report
    from longrecall.evaluation.histories import read_history
    from longrecall.evaluation.trial import Score, Trial

    histories = {file: read_history(file) for path in paths for file in _files_of(path)}
    ascending = sorted(set(budgets))
    scores: dict[str, list[Score]] = {}
    progress = Console(stderr=True)
    with Trial.open(model, cache) as trial:
        quiet = not progress.is_terminal
        for file in track(histories, "Scoring", console=progress, transient=True, disable=quiet):
            scores.setdefault(file.parent.name, []).extend(trial.score(histories[file], ascending))
    sets = {name: report.summarise(each, ascending) for name, each in scores.items()}
    if as_json:
        figures = {name: [row.model_dump() for row in rows] for name, rows in sets.items()}
        click.echo(json.dumps(figures, indent=2))
    else:
        Console().print(*(report.table(name, rows) for name, rows in sets.items()))
    if plot:
        report.plot(sets, plot)


def _files_of(path: Path) -> list[Path]:
    files = sorted(path.glob("*.json")) if path.is_dir() else [path]
    if not files:
        raise click.UsageError(f"{path} holds no .json file.")
    return [file.absolute() for file in files]
