"""Made-up conversation, for a history to be busy with."""

import itertools
from datetime import UTC, datetime, timedelta

from longrecall.evaluation.histories import Said

START = datetime(2026, 1, 5, 9, tzinfo=UTC)
NOW = datetime(2026, 6, 1, 12, tzinfo=UTC)

_SUBJECTS = [
    "sourdough baking",
    "the vegetable garden",
    "my chess openings",
    "the quarterly report",
    "Spanish verbs",
    "the bike's gears",
    "watercolour painting",
    "the tax return",
    "my running plan",
    "the leaking tap",
    "the photo archive",
    "live music",
    "the book club",
    "my sleep schedule",
    "the spreadsheet macros",
    "bird watching",
    "the family budget",
    "knitting a scarf",
    "the work presentation",
    "moving the sofa",
    "meal planning",
    "the living room lamps",
    "a trip to Lisbon",
    "the piano piece",
    "the compost heap",
]
_EXCHANGES = [
    ("I spent the whole evening on {} again.", "That is dedication. How far did you get with {}?"),
    ("Can you give me some tips on {}?", "For {}, start small and write down what works."),
    ("I'm a bit stuck with {} right now.", "Take a break from {} and come back to it fresh."),
    ("Actually, {} went better than I feared.", "Good to hear! It sounds like {} is paying off."),
    ("I read a new article about {} on the train.", "What did it say about {}? I'm curious."),
    ("My neighbour thinks I worry too much about {}.", "A little care over {} does no harm."),
]


def busy():
    """300 messages in 10 sessions, one every twelfth day from START."""
    pairs = list(itertools.product(_EXCHANGES, _SUBJECTS))
    return [
        message
        for n in range(10)
        for message in session(
            f"busy-{n}",
            START + timedelta(days=12 * n),
            *(text.format(subject) for texts, subject in pairs[n::10] for text in texts),
        )
    ]


def session(name, start, *texts, names=(None, None)):
    """The user and the assistant in turn, a minute apart. Ids are "name-0" onward."""
    start = START + timedelta(days=start, hours=6) if isinstance(start, int) else start
    return [
        Said(
            id=f"{name}-{n}",
            session=name,
            role=("user", "assistant")[n % 2],
            name=names[n % 2],
            content=text,
            timestamp=start + timedelta(minutes=n),
        )
        for n, text in enumerate(texts)
    ]


def apart(name, *texts, first_day=1):
    """The user's texts, each in a session of its own. Ids are "name0-0", "name1-0" onward."""
    return [session(f"{name}{n}", first_day + n, text)[0] for n, text in enumerate(texts)]
