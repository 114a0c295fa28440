"""Measures what a recall finds and spends at default settings, and what facts add to its time.

python -m benchmarks.spending FOLDER...
"""

import random
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import fmean, median
from types import SimpleNamespace
from unittest.mock import patch

from longrecall import Memory
from longrecall.evaluation.histories import History, Said, read_history
from longrecall.evaluation.trial import Trial, asked_at, share_shown
from longrecall.facts.store.cache import FactCache

SMALL_TALK = (Path(__file__).parent / "histories" / "small-talk.txt").read_text().splitlines()
MANY_FACTS = 5000


def main(folders: list[str]) -> None:
    with Trial.open(None, None) as trial:
        for folder in map(Path, folders):
            histories = [read_history(file) for file in sorted(folder.glob("*.json"))]
            users = {trial.store(history.messages): history for history in histories}
            print(folder.name, _spending(trial.memory, users), _timing(trial.memory, users))
        crowded = trial.store(_with_many_facts(histories[0]))
        print(f"{MANY_FACTS} more facts", _timing(trial.memory, {crowded: histories[0]}))


def _spending(memory: Memory, users: dict[str, History]) -> str:
    shown, tokens = [], []
    for user, history in users.items():
        for question in history.questions:
            recall = memory.recall(user, question.question, now=asked_at(question, history))
            shown.append(share_shown(question, recall.recalled, recall.facts))
            tokens.append(recall.tokens)
    idle = [memory.recall(user, text).tokens for user in users for text in SMALL_TALK]
    over = fmean(each > 300 for each in idle)
    return (
        f"shows {fmean(shown):.1%} in {fmean(tokens):.0f} tokens. Small talk takes "
        f"{fmean(idle):.0f}, at most {max(idle)}, and over 300 in {over:.0%}."
    )


def _timing(memory: Memory, users: dict[str, History]) -> str:
    """Each question is asked with facts and as if the user had none, in a random order."""
    no_facts = partial(
        patch.object,
        FactCache,
        "of",
        lambda *_: SimpleNamespace(rows=[], by_message={}, outdated={}),
    )
    seconds: dict[Callable, list[float]] = {nullcontext: [], no_facts: []}
    for user, history in users.items():
        for question in history.questions:
            for setting in random.sample(list(seconds), 2):
                with setting():
                    start = time.perf_counter()
                    memory.recall(user, question.question)
                    seconds[setting].append(time.perf_counter() - start)
    with_facts, without = (1000 * median(each) for each in seconds.values())
    return f"A recall takes {with_facts:.1f} ms, and {without:.1f} without facts."


def _with_many_facts(history: History) -> list[Said]:
    """Adds different sentences about the user, made of the history's own words."""
    words = sorted({w for m in history.messages for w in m.text.split() if w.isalpha() and w[4:]})
    openings = "I really like", "I can't stand", "My sister collects", "I work with", "We own a"
    chance = random.Random(0)
    texts = (
        f"{chance.choice(openings)} {' '.join(chance.sample(words, 2))}." for _ in range(MANY_FACTS)
    )
    more = [Said(id=f"f{n}", session="facts", role="user", content=t) for n, t in enumerate(texts)]
    return [*history.messages, *more]


if __name__ == "__main__":
    main(sys.argv[1:])
