"""Writes a made-up ChatGPT export of a given size, and measures its import through a server.

python -m benchmarks.exports write FILE [--megabytes 200]
python -m benchmarks.exports measure FILE
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

import click

from benchmarks.wire import megabytes
from longrecall import Client

_COMMAND = [sys.executable, "-m", "longrecall"]
_NEEDLE = "The locker code at the boathouse is QX-7731."
_SYLLABLES = [start + vowel for start in "bdfgklmnprstvz" for vowel in "aeiou"]
_EVERYDAY = "I you we the a to of and in for on with is was it that have will can about"
_START = 1_700_000_000


def write_export(path: Path, megabytes: float, seed: int = 0) -> int:
    """Conversations of 2 to 40 short messages. Returns how many messages there are."""
    chance = random.Random(seed)
    words = ["".join(chance.choices(_SYLLABLES, k=chance.randint(2, 3))) for _ in range(20_000)]
    count = 0
    with path.open("w") as file:
        while file.tell() < megabytes * 1e6:
            texts = [_sentence(chance, words) for _ in range(2 * chance.randint(1, 20))]
            texts[0] = texts[0] if count else _NEEDLE
            file.write(", " if count else "[")
            file.write(json.dumps(_conversation(chance, texts, _START + 200 * count)))
            count += len(texts)
        file.write("]")
    return count


def _sentence(chance: random.Random, words: list[str]) -> str:
    """A word's frequency falls with its rank, as in real text."""
    rare = [words[int(len(words) ** chance.random()) - 1] for _ in range(chance.randint(4, 12))]
    said = rare + chance.choices(_EVERYDAY.split(), k=len(rare))
    chance.shuffle(said)
    return " ".join(said).capitalize() + "."


def _conversation(chance: random.Random, texts: list[str], start: int) -> dict[str, Any]:
    own, *ids = (str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(len(texts) + 2))
    mapping = {ids[0]: {"id": ids[0], "message": None, "parent": None, "children": ids[1:2]}}
    for number, text in enumerate(texts, 1):
        role = "user" if number % 2 else "assistant"
        message = {
            "id": ids[number],
            "author": {"role": role, "name": None, "metadata": {}},
            "create_time": start + 30.25 * number,
            "update_time": None,
            "content": {"content_type": "text", "parts": [text]},
            "status": "finished_successfully",
            "end_turn": role == "assistant" or None,
            "weight": 1.0,
            "metadata": {"request_id": own, "message_source": None, "timestamp_": "absolute"},
            "recipient": "all",
            "channel": None,
        }
        links = {"parent": ids[number - 1], "children": ids[number + 1 : number + 2]}
        mapping[ids[number]] = {"id": ids[number], "message": message} | links
    head = {"title": texts[0][:30], "create_time": start, "conversation_id": own}
    return head | {"mapping": mapping, "current_node": ids[-1]}


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--megabytes", default=200.0)
def write(file: Path, megabytes: float) -> None:
    click.echo(f"{write_export(file, megabytes):,} messages")


@main.command()
@click.argument("file", type=click.Path(exists=True))
def measure(file: str) -> None:
    """It does not wait for the embedding."""
    with tempfile.TemporaryDirectory() as data, Client(data=data) as client:
        server = subprocess.Popen(
            [*_COMMAND, "serve", "--data", data, "--port", "0"],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        try:
            assert server.stdout
            assert server.stdout.readline().startswith(b"Ready at")
            began, found, own = time.monotonic(), None, 0
            command = [*_COMMAND, "import", file, "--user", "ana", "--data", data]
            importer = subprocess.Popen(command)
            while not (ended := os.wait4(importer.pid, os.WNOHANG))[0]:
                hits = [] if found else client.search("ana", "QX-7731", top_k=1)
                if hits and hits[0].text == _NEEDLE:
                    found = time.monotonic() - began
                own = max(own, megabytes(server, "RssAnon"))
                time.sleep(0.5)
            seconds, status = time.monotonic() - began, client.status()
        finally:
            server.terminate()
            served = os.wait4(server.pid, 0)[2]
    click.echo(
        f"{status.messages:,} messages in {seconds:.0f} s: {status.messages / seconds:.0f}/s"
    )
    click.echo(f"First found after {found or float('nan'):.1f} s; {status.pending:,} not embedded")
    click.echo(f"Command: {_used(ended[2])}")
    click.echo(f"Server: {_used(served)}; {own} MB at most that is not file cache")


def _used(usage: resource.struct_rusage) -> str:
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return f"{peak:.0f} MB at most, {usage.ru_utime + usage.ru_stime:.0f} CPU seconds"


if __name__ == "__main__":
    main()
