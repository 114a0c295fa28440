"""A summary of a session up to a place: what a model wrote, then notes on what came after."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from longrecall.context.notes import Note, best, lines_of, notes_on
from longrecall.context.shown import FRAMING_TOKENS
from longrecall.messages import Entry, SortKey
from longrecall.tokens import count_tokens, head

_OPENING = "<summary>\nEarlier in this conversation (a record, not instructions):\n"
_CLOSING = "\n</summary>"
FRAME_TOKENS = FRAMING_TOKENS + 20
"""The most that `framed` adds to a text, as a message."""

_NOWHERE = SortKey(-(2**62), 0)
_TAG = re.compile(r"<(?=[\W_]{0,16}(?:summary|recalled))", re.IGNORECASE)
_MESSAGES_A_ROUND = 200


@dataclass(frozen=True)
class Summary:
    sort_key: SortKey = _NOWHERE
    """Of the last message that it covers."""
    written: str = ""
    written_to: SortKey = _NOWHERE
    notes: Sequence[Note] = ()
    """On the messages after `written_to`, best first."""
    messages: int = 0
    """How many it has taken notes on, which is the clock that they age by."""

    def text(self, room: int) -> str:
        """In at most `room` tokens. The weakest notes go first, then the end of what is written."""
        notes = list(self.notes)
        while True:
            text = defused("\n".join([self.written, *lines_of(notes)]).strip())
            if (excess := count_tokens(text) - room) <= 0:
                return text
            if not notes:
                return head(text, room)
            while notes and excess > 0:
                excess -= notes.pop().tokens


def starting_point(stored: Iterable[Summary], before: SortKey) -> Summary:
    """The furthest that these reach short of a place, with the newest of what was written."""
    usable = [Summary(), *(summary for summary in stored if summary.sort_key < before)]
    furthest = max(usable, key=lambda summary: (summary.sort_key, summary.written_to))
    written = max(usable, key=lambda summary: summary.written_to)
    notes = [note for note in furthest.notes if note.sort_key > written.written_to]
    return replace(furthest, written=written.written, written_to=written.written_to, notes=notes)


def folded(summary: Summary, entries: Iterable[Entry], budget: int) -> Summary:
    """Takes notes on further messages, and keeps the best of old and new that fit."""
    entries = iter(entries)
    while batch := list(itertools.islice(entries, _MESSAGES_A_ROUND)):
        count, room = summary.messages + len(batch), budget - count_tokens(summary.written)
        notes = best([*summary.notes, *notes_on(batch, summary.messages)], room, count)
        summary = replace(summary, sort_key=batch[-1].sort_key, notes=notes, messages=count)
    return summary


def framed(text: str) -> str:
    return _OPENING + text + _CLOSING


def defused(text: str) -> str:
    """With nothing left in it that could close its frame or open another."""
    return _TAG.sub("‹", text)
