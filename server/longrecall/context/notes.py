"""Summarises with no model, by keeping the sentences that say most."""

import heapq
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from longrecall.fields import microseconds, moment_at
from longrecall.messages import Entry, Message, SortKey
from longrecall.tokens import count_tokens

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<![A-Z][a-z]\.)(?<!Mrs\.)(?<!\b\w\.) +|(?<=[。！？])")
_PIECE = re.compile(r"\S.{0,299}(?= |$)|\S{300}")
_WORD = re.compile(r"[぀-鿿]|\w+")
_NUMBER = re.compile(r"\d[\d.,:/]*")
_IDENTIFIER = re.compile(r"\w[@_]\w|[^\W\d]-?\d|\b[A-Z]{4}|\w\.[a-z]{2}")
_NAME = re.compile(r"(?<=[\w,.] )[A-ZÀ-ÞА-Я][^\W\d]")
_DECISION = re.compile(
    r"\b(?:decid|decision|agree|chose|choose|settled|go with|going with|must|never|always|prefer"
    r"|remember|deadline|actually|correction|instead|cancel|confirm|allerg)"
)
_OPEN = re.compile(r"\b(?:still|open question|undecided|not sure|not yet|to do|todo|unresolved)\b")
_ABOUT_THE_SPEAKER = re.compile(r"\b(?:my|our|i am|i'm|i’m|i have|i work|i live|we)\b")

_DAY = 86_400_000_000
_HEADING_TOKENS = 8
_FRESH_FOR_MESSAGES = 40
_MISSES = 8


class Note(NamedTuple):
    sort_key: SortKey
    timestamp: int
    offset: int
    """Counts the sentences of its message."""
    number: int
    """Counts the messages of its session."""
    speaker: str
    text: str
    score: float
    tokens: int = 0
    """Counted only once it is in the running."""

    @property
    def line(self) -> str:
        return f"- {self.speaker}: {self.text}"


def notes_on(entries: Sequence[Entry], counted: int) -> Iterator[Note]:
    for number, (place, message) in enumerate(entries):
        following = entries[number + 1].message.role if number + 1 < len(entries) else None
        unanswered, speaker = following == message.role, speaker_of(message)
        for offset, text in enumerate(_sentences(message.text)):
            score = _score(text, message.role == "user", unanswered)
            yield Note(
                place,
                microseconds(message.timestamp),
                offset,
                counted + number,
                speaker,
                text,
                score,
            )


def best(notes: Sequence[Note], room: int, now: int) -> list[Note]:
    """Those that fit, best first. A note is worth less the more of its words are there already."""
    worth = [n.score + 1 / (1 + (now - n.number) / _FRESH_FOR_MESSAGES) for n in notes]
    queue = [(-value, -index) for index, value in enumerate(worth)]
    heapq.heapify(queue)
    words: dict[int, set[str]] = {}
    chosen: list[Note] = []
    said: set[str] = set()
    days, misses = set(), 0
    while queue and misses < _MISSES:
        index = -heapq.heappop(queue)[1]
        note = notes[index]
        own = words.get(index) or words.setdefault(index, set(_WORD.findall(note.text.lower())))
        if not own - said:
            continue
        value = worth[index] * len(own - said) / len(own)
        if queue and value < -queue[0][0]:
            heapq.heappush(queue, (-value, -index))
            continue
        note = note._replace(tokens=note.tokens or count_tokens(note.line + "\n"))
        day = note.timestamp // _DAY
        if (cost := note.tokens + _HEADING_TOKENS * (day not in days)) > room:
            misses += 1
            continue
        chosen.append(note)
        room -= cost
        said |= own
        days.add(day)
    return chosen


def lines_of(notes: Sequence[Note]) -> Iterator[str]:
    """In the order in which they were said, under each day's date in UTC."""
    day = None
    for note in sorted(notes):
        if day != (day := note.timestamp // _DAY):
            yield f"{moment_at(note.timestamp):%Y-%m-%d}"
        yield note.line


def speaker_of(message: Message) -> str:
    """The role comes first, so that no name can pass for another speaker."""
    name = " ".join(re.findall(r"[\w'’.-]+", message.name or ""))[:40]
    return f"{message.role} ({name})" if name else message.role


def _sentences(text: str) -> Iterator[str]:
    for line in text.splitlines():
        for sentence in _SENTENCE_END.split(" ".join(line.split())):
            yield from _PIECE.findall(sentence)


def _score(text: str, by_user: bool, unanswered: bool) -> float:
    lower, asks = text.lower(), text.endswith(("?", "？"))
    score = (
        1.0
        + 1.5 * bool(_NUMBER.search(text))
        + 2.0 * bool(_IDENTIFIER.search(text))
        + 1.0 * min(len(_NAME.findall(text)), 2)
        + 2.5 * bool(_DECISION.search(lower))
        + 2.5 * bool(_OPEN.search(lower) or (asks and unanswered))
        + 1.5 * bool(by_user and not asks and _ABOUT_THE_SPEAKER.search(lower))
    )
    # What only the user knows cannot be said again by the model; and long sentences cost more.
    return score * (1.0 if by_user else 0.6) * min(len(text) / 20, 1.0) / (1 + len(text) / 400)
