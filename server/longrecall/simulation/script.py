"""The conversation to play: made up or read from a file, with facts planted in it."""

import itertools
import random
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from longrecall.errors import InvalidInput
from longrecall.importers import Importer
from longrecall.messages import Message
from longrecall.results import Added

_START = datetime(2026, 1, 5, 9, tzinfo=UTC)
_USER_TURNS_A_FACT = 5

_PEOPLE = ["sister", "neighbour", "landlord", "manager", "cousin", "uncle", "niece", "coach"]
_PEOPLE += ["tenant", "plumber", "aunt"]
# Some have a number, a name or an id, which summaries favour, and some are plain words.
_FACTS = [
    ("My {who} lives in {0}.", "Which city is home to my {who}?", "Porto Ghent Turku Graz Lyon"),
    ("The parcel for my {who} is {0}.", "What is the code of my {who}'s parcel?", "QX-731 KD-248"),
    ("My {who} cannot stand {0}.", "What food does my {who} dislike?", "olives celery liver figs"),
    ("I owe my {who} {0} euros.", "How much must I pay my {who} back?", "45 120 310 75 260"),
    ("My {who} plays the {0}.", "Which instrument has my {who} learnt?", "oboe cello banjo harp"),
]
_TOPICS = ["sourdough", "a tax return", "a sore knee", "a job interview", "a slow laptop", "chess"]
_TOPICS += ["learning Spanish", "a leaking tap", "a trip to Norway", "tomato plants", "a CV"]
_ASKS = [
    "Can you give me some advice on {topic}? I have tried {n} times and it has not worked.",
    "What do people usually get wrong about {topic}?",
    "I have about {n} days to think about {topic}. Where would you start?",
    "Back to {topic}. Could you put that more simply, with an example?",
]
_ADVICE = [
    "With {topic}, it helps to change one thing at a time and to write down what happens.",
    "Most people need about {n} attempts before they notice a real difference.",
    "Start with the simplest step, because it often shows where the trouble lies.",
    "If that does not help, set aside {n} minutes and go through it again from the beginning.",
    "A common mistake with {topic} is to hurry through the preparation.",
    "Someone with experience can often spot in a moment what takes hours to find alone.",
    "There is no need to spend much money on {topic} at this stage.",
    "Compare the result with what you had {n} days ago, and not with an ideal.",
    "Tell me how it goes, and we can work out the next step together.",
]


class Fact(NamedTuple):
    position: int
    """The number of the message that states it, from 0."""
    statement: str
    question: str


class Script(NamedTuple):
    messages: list[Message]
    facts: list[Fact]


def made_up(length: int) -> Script:
    return _planted(list(itertools.islice(_small_talk(), length)))


def read(path: Path, length: int) -> Script:
    """Reads the start of any file that can be imported, and joins its conversations into one."""
    start = _Start(length)
    importer = Importer(start.add)
    importer.read_path(path)
    if faults := importer.report.unreadable + importer.report.refusals:
        raise InvalidInput(faults[0])
    if not any(message.role == "user" for message in start.messages):
        raise InvalidInput(f"{path} holds no user message to play. Name a chat, or no file.")
    return _planted(start.messages)


class _Start:
    def __init__(self, length: int) -> None:
        self._length = length
        self.messages: list[Message] = []

    def add(self, session: str, messages: Sequence[Message], **_: object) -> Added:
        current = [message for message in messages if message.current]
        self.messages += current[: self._length - len(self.messages)]
        return Added(ids=[str(message.id) for message in messages], duplicates=0)


def _small_talk() -> Iterator[Message]:
    chance = random.Random(0)
    while True:
        topic = chance.choice(_TOPICS)
        for role, lines in (
            ("user", chance.sample(_ASKS, 1)),
            ("assistant", chance.sample(_ADVICE, 7)),
        ):
            text = " ".join(line.format(topic=topic, n=chance.randint(2, 30)) for line in lines)
            yield Message.model_validate({"role": role, "content": text})


def _planted(messages: Sequence[Message]) -> Script:
    """Dates the messages a minute apart, and adds a fact to the end of every fifth user message."""
    chance, script = random.Random(0), Script([], [])
    facts = itertools.product(_PEOPLE, _FACTS)
    user_turns = itertools.count()
    for position, message in enumerate(messages):
        fields: dict[str, object] = {"id": None, "timestamp": _START + timedelta(minutes=position)}
        is_due = message.role == "user" and next(user_turns) % _USER_TURNS_A_FACT == 0
        if is_due and (fact := next(facts, None)):
            who, (says, asks, answers) = fact
            statement = says.format(chance.choice(answers.split()), who=who)
            script.facts.append(Fact(position, statement, asks.format(who=who)))
            fields["content"] = f"{message.text}\n{statement}"
        script.messages.append(message.model_copy(update=fields))
    return script
