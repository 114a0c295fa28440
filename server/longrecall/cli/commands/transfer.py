"""`longrecall import` and `longrecall export`."""

import sys
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from longrecall.cli import options
from longrecall.cli.source import opened
from longrecall.cli.terminal import Show, counted, note, plain, progress, say, say_model

if TYPE_CHECKING:
    from longrecall.importers import Imported, Importer
    from longrecall.interface import MemoryVerbs
    from longrecall.results import Progress

_FILE = click.Path(exists=True, allow_dash=True, path_type=Path)
_STALLED_SECONDS = 4


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=_FILE)
@options.user
@click.option("--wait", is_flag=True, help="Also wait until everything is embedded.")
@click.option("--restore", is_flag=True, help="Also store the messages that were deleted.")
@options.as_json
@options.source
def import_(
    files: tuple[Path, ...],
    user: str,
    wait: bool,
    restore: bool,
    as_json: bool,
    url: str | None,
    data: str | None,
) -> None:
    """Store chat histories. Running it again adds only what is new.

    FILE is an export of ChatGPT, Claude, Gemini, Open WebUI or LibreChat (the zip, its folder, or
    the JSON), a log or a folder of logs of Claude Code, Codex CLI or Gemini CLI, a list of
    messages, or what `longrecall export` wrote; - is standard input.
    The exit status is 1 if a message or file could not be read, and the rest is stored even then.
    """
    from longrecall.client import Client
    from longrecall.fields import Id, checked
    from longrecall.importers import Edits, Importer

    checked(Id, user, "user")
    with opened(url, data, create=True) as memory, progress() as show:
        began = time.monotonic()
        importer: Importer = Importer(
            partial(memory.add, user),
            lambda: show(lambda: _so_far(importer, memory, user, began)),
            edits=Edits(memory, user),
            restore=restore,
        )
        for path in files:
            if str(path) == "-":
                importer.read_file(sys.stdin.buffer, "standard input")
            else:
                importer.read_path(path)
        embedding = _wait_for_embedding(memory, user, show) if wait else memory.progress(user)
    report = importer.report
    if as_json:
        say_model(report)
    else:
        _say_report(report)
    if embedding.failed:
        note(
            f"The model failed on {counted(embedding.failed, 'message')}. They can be found by "
            "words, and are tried again at the next start."
        )
    if embedding.stalled:
        left = counted(embedding.pending, "message")
        cause = f"The messages are stored, but {left} cannot be embedded for now."
        note(f"{'Error: ' * wait}{cause} {embedding.stalled}")
    elif pending := embedding.pending:
        when = "now" if isinstance(memory, Client) else "when a server next runs, or with --wait"
        note(f"{counted(pending, 'message')} can be found by words, and will be embedded {when}.")
    _note_faults(report)
    if wait and embedding.stalled:
        sys.exit(1)


@click.command()
@options.user
@options.source
def export(user: str, url: str | None, data: str | None) -> None:
    """Print all of a user's messages as JSON Lines."""
    count = 0
    with opened(url, data) as memory:
        for message in memory.export(user):
            sys.stdout.buffer.write(plain(message.to_line()).encode())
            count += 1
        sys.stdout.buffer.flush()
    if not count:
        note("No messages. `longrecall users` lists who has some.")


def _wait_for_embedding(memory: "MemoryVerbs", user: str, show: Show) -> "Progress":
    """Returns once nothing is pending, or once the server has tried again and is still stalled."""
    moving = time.monotonic()
    while (embedding := memory.progress(user)).pending:
        if not embedding.stalled:
            moving = time.monotonic()
        elif time.monotonic() - moving > _STALLED_SECONDS:
            break
        show(lambda: f"{embedding.pending:,} still to embed")
        time.sleep(0.25)
    return embedding


def _so_far(importer: "Importer", memory: "MemoryVerbs", user: str, began: float) -> str:
    done = importer.report.added + importer.report.duplicates
    share = "" if (read := importer.share_read) is None else f"{read:.0%} of the file, "
    rate = done / (time.monotonic() - began)
    pending = memory.progress(user).pending
    return f"{share}{done:,} messages, {rate:,.0f} a second, {pending:,} to embed"


def _say_report(report: "Imported") -> None:
    stored = f"Imported {counted(report.added, 'message')} in {counted(report.sessions, 'session')}"
    there = report.duplicates - report.deleted
    say(stored + (f"; {there:,} stored already." if there else "."))
    if report.deleted:
        say(f"Left out {report.deleted:,} that you deleted. --restore stores them again.")
    for reason, count in report.skipped.items():
        say(f"Skipped {count:,}: {reason}.")


def _note_faults(report: "Imported") -> None:
    for refusal in report.refusals:
        note(f"Not stored: {refusal}")
    if more := report.refused - len(report.refusals):
        note(f"Not stored: {more:,} more.")
    for fault in report.unreadable:
        note(f"Error: {fault}")
    if report.refused or report.unreadable:
        sys.exit(1)
