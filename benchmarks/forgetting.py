"""Forgets subjects one at a time, and measures what is left of each and what else went.

    python -m benchmarks.forgetting benchmarks/subjects/held-out.json benchmarks/histories/terse

The subjects' file gives, for each history, each query and a pattern of the words that betray its
subject. The product never sees the pattern.
"""

import json
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import click

from benchmarks.history import by_session
from longrecall import Memory
from tests.made_up import written_parts

USER = "ana"


@click.command(help=__doc__)
@click.argument("subjects", type=click.File())
@click.argument("histories", type=click.Path(exists=True, path_type=Path))
def main(subjects, histories):
    totals = Counter()
    for name, patterns in json.load(subjects).items():
        messages = json.loads((histories / name).read_bytes())["messages"]
        with tempfile.TemporaryDirectory() as folder:
            store(messages, original := Path(folder, "original"))
            for query, pattern in patterns.items():
                erased, left = forget(original, query, pattern)
                counts = classified(messages, erased, pattern)
                totals.update(counts, subjects=1, clean=not left)
                print(f"{query:42} {dict(counts)}  left in: {', '.join(left) or 'nothing'}")
    print(f"{totals['clean']} of {totals['subjects']} subjects are in no prompt, export or file.")
    print("Erased: {naming} messages that name one, {beside} beside those,".format_map(totals))
    share = totals["other"] / (totals["other"] + totals["kept"])
    print(f"and {totals['other']} others, which is {share:.2%} of the unrelated messages.")


def store(messages, data):
    with Memory.open(data) as memory:
        for session, run in by_session(messages):
            memory.add(USER, session, run, wait=True)
        # This stores a summary of each session, which must go too.
        prompts(memory, "")


def prompts(memory, query):
    sessions = memory.sessions(USER, limit=1000).sessions
    summarised = {"strategy": "summary", "recent": 1, "budget": 50_000}
    recalls = [memory.recall(USER, session=each.id, **summarised) for each in sessions]
    recalls += [memory.recall(USER, each) for each in (query, "What do you know about me?")]
    return [each.messages for each in recalls]


def forget(original, query, pattern):
    """Works on a copy. Returns the ids that were erased, and where the pattern is still found."""
    with tempfile.TemporaryDirectory() as folder:
        data = shutil.copytree(
            original, Path(folder, "data"), ignore=shutil.ignore_patterns("index")
        )
        with Memory.open(data) as memory:
            memory.search(USER, query)
            memory.forget(USER, erased := memory.mentions(USER, query).ids)
            places = {
                "a prompt": json.dumps(prompts(memory, query), ensure_ascii=False),
                "the export": "".join(message.to_line() for message in memory.export(USER)),
            }
        for file in filter(Path.is_file, data.rglob("*")):
            places[file.name] = b"".join(written_parts(file)).decode(errors="replace")
    return set(erased), [name for name, text in places.items() if re.search(pattern, text, re.I)]


def classified(messages, erased, pattern):
    """A message is beside one that names the subject if it is its question or its reply."""
    counts = Counter(naming=0, missed=0, beside=0, other=0, kept=0)
    turns = []
    for message in messages:
        if message["role"] == "user" or not turns:
            turns.append([])
        turns[-1].append((message["id"] in erased, re.search(pattern, message["content"], re.I)))
    for turn in turns:
        for gone, names in turn:
            if names:
                counts["naming" if gone else "missed"] += 1
            elif any(named for _, named in turn):
                counts["beside"] += gone
            else:
                counts["other" if gone else "kept"] += 1
    return counts


if __name__ == "__main__":
    main()
