"""The options that several commands take."""

import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

_PICTURES = (".png", ".svg", ".pdf")


def setting(name: str, metavar: str, help: str, **more: Any) -> Callable[[F], F]:
    """Makes an option for a field of Settings, which reads the environment variable itself."""
    variable = f"LONGRECALL_{name.upper().replace('-', '_')}"
    return click.option(f"--{name}", metavar=metavar, help=f"{help} [{variable}]", **more)


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def plot(what: str) -> Callable[[F], F]:
    """Makes the --plot option. It is checked up front, since the work may take minutes."""

    def check(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
        if path and not importlib.util.find_spec("matplotlib"):
            raise click.UsageError("--plot needs matplotlib: `pip install matplotlib`.")
        if path and (path.suffix.lower() not in _PICTURES or not path.parent.is_dir()):
            raise click.UsageError(
                "--plot needs a .png, .svg or .pdf file in a folder that exists."
            )
        return path

    file = click.Path(dir_okay=False, path_type=Path)
    help = f"Draw {what} in this .png, .svg or .pdf file."
    return click.option("--plot", type=file, callback=check, help=help)


data = setting("data", "DIR", "The data folder.")
source = together(setting("url", "URL", "A server, in place of the data folder."), data)
model = together(
    setting("model", "NAME_OR_FOLDER", "A sentence-transformers model to embed with."),
    setting("runtime", "NAME", "What runs the model: auto, onnx or torch."),
)
database = setting("database-url", "URL", "PostgreSQL for the log, in place of SQLite.")
qdrant = setting("qdrant-url", "URL", "A Qdrant server for the index.")
user = click.option("--user", "-u", required=True, metavar="USER", help="Whose memory.")
timezone = click.option(
    "--timezone", metavar="ZONE", help="The user's clock, by IANA name. Default: this machine's."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
