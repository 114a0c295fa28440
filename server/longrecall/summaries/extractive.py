"""Summarises with no language model, by keeping the sentences that say most."""

import heapq
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from longrecall.fields import microseconds, moment_at
from longrecall.messages import Entry, SortKey
from longrecall.prompt.frame import speaker_of
from longrecall.text.english import summaries as cues
from longrecall.text.sentences import split_sentences
from longrecall.text.tokens import count_tokens

# Each character of Chinese or Japanese counts as a word.
_WORD = re.compile(r"[぀-鿿]|\w+")
_DIGIT = re.compile(r"\d")

_DAY = 86_400_000_000
_HEADING_TOKENS = 8
_FRESH_FOR_MESSAGES = 40
_MISSES = 8


class Sentence(NamedTuple):
    sort_key: SortKey
    timestamp: int
    offset: int
    """Its number within its message."""
    number: int
    """Its message's number within the session."""
    speaker: str
    text: str
    score: float
    tokens: int = 0
    """This is 0 until the sentence is considered for a summary."""

    @property
    def line(self) -> str:
        return f"- {self.speaker}: {self.text}"


def scored_sentences(entries: Sequence[Entry], counted: int) -> Iterator[Sentence]:
    for number, (sort_key, message) in enumerate(entries):
        following = entries[number + 1].message.role if number + 1 < len(entries) else None
        unanswered, speaker = following == message.role, speaker_of(message.role, message.name)
        for offset, text in enumerate(split_sentences(message.text)):
            score = _score(text, message.role == "user", unanswered)
            yield Sentence(
                sort_key,
                microseconds(message.timestamp),
                offset,
                counted + number,
                speaker,
                text,
                score,
            )


def best(sentences: Sequence[Sentence], room: int, now: int) -> list[Sentence]:
    """Returns those that fit, best first. Words that are already in the summary add no worth."""
    worth = [n.score + 1 / (1 + (now - n.number) / _FRESH_FOR_MESSAGES) for n in sentences]
    queue = [(-value, -index) for index, value in enumerate(worth)]
    heapq.heapify(queue)
    words: dict[int, set[str]] = {}
    chosen: list[Sentence] = []
    said: set[str] = set()
    days, misses = set(), 0
    while queue and misses < _MISSES:
        index = -heapq.heappop(queue)[1]
        sentence = sentences[index]
        own = words.get(index) or words.setdefault(index, set(_WORD.findall(sentence.text.lower())))
        if not own - said:
            continue
        value = worth[index] * len(own - said) / len(own)
        if queue and value < -queue[0][0]:
            heapq.heappush(queue, (-value, -index))
            continue
        sentence = sentence._replace(tokens=sentence.tokens or count_tokens(sentence.line + "\n"))
        day = sentence.timestamp // _DAY
        if (cost := sentence.tokens + _HEADING_TOKENS * (day not in days)) > room:
            misses += 1
            continue
        chosen.append(sentence)
        room -= cost
        said |= own
        days.add(day)
    return chosen


def lines_of(sentences: Sequence[Sentence]) -> Iterator[str]:
    """Yields them in the order in which they were said, under each day's date in UTC."""
    day = None
    for sentence in sorted(sentences):
        if day != (day := sentence.timestamp // _DAY):
            yield f"{moment_at(sentence.timestamp):%Y-%m-%d}"
        yield sentence.line


def _score(text: str, by_user: bool, unanswered: bool) -> float:
    lower, asks = text.lower(), text.endswith(("?", "？"))
    score = (
        1.0
        + 1.5 * bool(_DIGIT.search(text))
        + 2.0 * bool(cues.IDENTIFIER.search(text))
        + 1.0 * min(len(cues.NAME.findall(text)), 2)
        + 2.5 * bool(cues.DECISION.search(lower))
        + 2.5 * bool(cues.OPEN.search(lower) or (asks and unanswered))
        + 1.5 * bool(by_user and not asks and cues.ABOUT_THE_SPEAKER.search(lower))
    )
    # The model can say its own words again, but not the user's. Long sentences cost more.
    return score * (1.0 if by_user else 0.6) * min(len(text) / 20, 1.0) / (1 + len(text) / 400)
