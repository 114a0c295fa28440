"""What the commands print. Stored text never reaches a terminal as a control sequence."""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from pydantic import BaseModel

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SECONDS_BETWEEN = {True: 0.25, False: 5.0}

Show = Callable[[Callable[[], str]], None]


def plain(text: str) -> str:
    """Replaces control characters with JSON's escapes, so that JSON text keeps its meaning."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def one_line(text: object) -> str:
    return " ".join(plain(str(text)).split("\n")).replace("\t", " ")


def say(text: str = "") -> None:
    click.echo(plain(text))


def note(text: str) -> None:
    click.echo(one_line(text), err=True)


def say_json(**members: object) -> None:
    from pydantic_core import to_jsonable_python

    say(json.dumps(to_jsonable_python(members), indent=2))


def say_model(result: "BaseModel") -> None:
    say(json.dumps(result.model_dump(mode="json"), indent=2))


def say_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(head), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        line = "  ".join(map(str.ljust, row, widths)).rstrip()
        click.secho(line, bold=number == 0 or None)


def say_message(heading: Sequence[object], text: str) -> None:
    """The text is indented, so that it cannot pass for another message's heading."""
    click.secho("  ".join(map(_cell, heading)), bold=True)
    say("".join(f"    {line}\n" for line in plain(text).split("\n")))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def local_zone() -> str:
    """Returns this machine's IANA time zone, or UTC if it names none."""
    from zoneinfo import ZoneInfo

    name = (os.getenv("TZ") or str(Path("/etc/localtime").resolve())).rpartition("zoneinfo/")[2]
    try:
        return ZoneInfo(name.lstrip(":")).key
    except (KeyError, ValueError, OSError):
        return "UTC"


@contextmanager
def progress() -> Iterator[Show]:
    """Shows progress as one changing line on a terminal, and otherwise every few seconds."""
    live = sys.stderr.isatty()
    due = time.monotonic() + _SECONDS_BETWEEN[live]

    def show(describe: Callable[[], str]) -> None:
        nonlocal due
        if time.monotonic() < due:
            return
        line = one_line(describe())
        if live:
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            line = f"\r{line[: width - 1]}\x1b[K"
        click.echo(line, err=True, nl=not live)
        due = time.monotonic() + _SECONDS_BETWEEN[live]

    try:
        yield show
    finally:
        if live:
            click.echo("\r\x1b[K", err=True, nl=False)


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%F %R}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else one_line(value)
