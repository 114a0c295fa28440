"""The messages and queries that the benchmarks use: from a history file, or made up."""

import itertools
import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

_WHO = ["I", "My sister", "Our neighbour", "My manager", "An old friend", "The landlord", "We"]
_DID = ["bought", "repaired", "painted", "sold", "borrowed", "lost", "found", "ordered", "cleaned"]
_WHAT = ["kayak", "cello", "bicycle", "laptop", "tent", "camera", "sofa", "telescope", "oven"]
_KIND = ["red", "second-hand", "heavy", "folding", "antique", "cheap", "electric", "wooden"]
_WHERE = ["Lisbon", "Oslo", "the market", "the office", "the harbour", "the old town", "Kyoto"]
_ASKS = ["", "Remind me: ", "Quick question. ", "I forget. ", "Do you know? ", "Tell me. ", "So, "]


class History:
    """About 700 messages, and any number of others like them."""

    def __init__(self, path: Path | None):
        self._chance = random.Random(0)
        if path:
            found = json.loads(path.read_bytes())
            self.source = path.name
            self.messages = found["messages"]
            self._questions = [each["question"] for each in found["questions"]]
        else:
            self.source = "made-up"
            texts = (f"{self._event()} {self._event()} {self._event()}" for _ in range(700))
            self.messages = _in_sessions({"content": text} for text in texts)
            self._questions = [
                f"Who {did} the {what} in {where}?"
                for did, what, where in itertools.product(_DID, _WHAT, _WHERE)
            ]
        self._chance.shuffle(self._questions)

    def queries(self):
        """The questions, then each again with other opening words, so that none repeats."""
        openings = itertools.chain(_ASKS, (f"Question {n}: " for n in itertools.count(1)))
        return (opening + question for opening in openings for question in self._questions)

    def like_these(self, count):
        """Each joins halves of two messages, and has a rare word, as growing histories do."""

        def mixed():
            first, second = self._chance.choices(self.messages, k=2)
            head, tail = first["content"].split(), second["content"].split()
            rare = f"w{int(self._chance.paretovariate(0.25)) % 10**6}"
            words = [*head[: len(head) // 2], rare, *tail[len(tail) // 2 :]]
            return {"content": " ".join(words), "name": first.get("name")}

        return _in_sessions(mixed() for _ in range(count))

    def _event(self):
        who, did, kind, what, where = map(self._chance.choice, (_WHO, _DID, _KIND, _WHAT, _WHERE))
        return f"{who} {did} a {kind} {what} in {where} for {self._chance.randrange(900)} euros."


def by_session(messages):
    for session, run in itertools.groupby(messages, lambda message: message["session"]):
        yield session, list(run)


def _in_sessions(messages, length=100):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    return [
        message
        | {
            "session": f"s{number // length}",
            "role": ("user", "assistant")[number % 2],
            "timestamp": (
                start + timedelta(days=number // length, minutes=number % length)
            ).isoformat(),
        }
        for number, message in enumerate(messages)
    ]
