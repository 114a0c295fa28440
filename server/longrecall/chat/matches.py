"""How a request matches a session, and which session it continues if it names none.

A wrong guess must cost little. In doubt a new session is started, which changes no other.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from longrecall.chat.reconciliation import Alignment
from longrecall.chat.rewording import is_distinctive, rewrites
from longrecall.log import refs
from longrecall.log.refs import MessageRef
from longrecall.messages import Message

# A shared greeting or example must not pass for an edit of another chat.
_MATCHES_TO_REGENERATE, _MATCHES_TO_EDIT = 3, 4


class Match(NamedTuple):
    session: str
    alignment: Alignment
    stored: list[MessageRef]
    """The end of the session."""
    deleted: set[int]
    """The numbers of the request's messages that were deleted from this conversation."""
    interrupted: set[int]
    """The numbers of those that are the start of an interrupted reply."""
    has_gap: bool
    """Whether history that the session never held follows the last message that it holds."""
    copies: Collection[str] = ()
    """The ids under which other sessions hold messages of the request, or its rejected start."""

    @property
    def shared(self) -> list[int]:
        """The numbers of the messages that it holds, and of deleted ones among or beside them."""
        found = self.alignment.found
        start, end = min(found, default=0), self.alignment.known
        while start - 1 in self.deleted:
            start -= 1
        while end in self.deleted:
            end += 1
        return [n for n in range(start, end) if n in found or n in self.deleted]


def turn_start(turns: Sequence[Message]) -> int:
    """Returns where the newest turn starts, which is at the last run of user messages."""
    start = max((n for n, message in enumerate(turns) if message.role == "user"), default=0)
    while start and turns[start - 1].role == "user":
        start -= 1
    return start


def rewrites_rejected(db: Connection, turns: Sequence[Message], number: int, match: Match) -> bool:
    """Whether this message of the request plainly rewrites the first that is rejected."""
    new, old = turns[number], match.alignment.rejected[0]
    earlier = next((each.text for each in reversed(turns[:number]) if each.role == "user"), "")
    return new.role == old.role == "user" and rewrites(
        new.text, refs.messages_of(db, [old])[old.id].text, earlier
    )


@dataclass(frozen=True)
class Candidates:
    """The sessions that hold some of a request's messages."""

    _db: Connection
    _turns: Sequence[Message]
    _matches: Sequence[Match]

    def continued(self, *, backfill: bool) -> Match | None:
        """Returns the session that the request extends, or clearly edits."""
        fitting: dict[tuple[int, ...], list[Match]] = {}
        for match in self._matches:
            # What is backfilled may be example turns, however distinctive they are.
            if self._fits(match) or (not backfill and self._is_early_edit(match)):
                fitting.setdefault(self._rank(match), []).append(match)
        best = fitting[max(fitting)] if fitting else []
        if len(best) == 1:
            return best[0]
        # Sessions that hold nothing but the request's messages are interchangeable.
        return next((each for each in best if len(each.alignment.found) == len(each.stored)), None)

    def _fits(self, match: Match) -> bool:
        shared, rejected, turns = match.shared, match.alignment.rejected, self._turns
        displaces = any(ref.role == "user" for ref in rejected)
        if (displaces and match.has_gap) or (
            (displaces or match.has_gap) and not self._is_distinctive(shared)
        ):
            return False
        # No client makes up a distinctive reply, so a window that opens with one needs no more.
        by_reply = shared[0] == 0 and turns[0].role == "assistant" and is_distinctive(turns[0].text)
        if not any(message.role == "assistant" for message in turns):
            # A first message is a retry only of a session that holds nothing else.
            least = _MATCHES_TO_REGENERATE if rejected else len(match.stored)
        elif match.has_gap or not rejected:
            least = 1 if by_reply else min(2, len(match.stored))
        elif shared[-1] + 1 == len(turns):
            least = 2 if by_reply else _MATCHES_TO_REGENERATE
        elif not displaces and turns[shared[-1] + 1].role == "assistant":
            # The client has gone back to an answer that it had regenerated.
            least = 1
        else:
            least = _MATCHES_TO_EDIT
        return len(shared) >= least

    def _rank(self, match: Match) -> tuple[int, ...]:
        """The session with the latest reply is the chat's own, even if it lacks the start."""
        shared, (_, found, rejected) = set(match.shared), match.alignment
        start = latest = max((n for n in shared if self._turns[n].role == "assistant"), default=-1)
        while start - 1 in shared:
            start -= 1
        return latest, -start, len(shared), not rejected, len(found)

    def _is_early_edit(self, match: Match) -> bool:
        """Whether it rewrites what follows a distinctive start, which no other session has."""
        shared, (_, found, rejected) = match.shared, match.alignment
        return (
            len(shared) >= 2
            and bool(rejected)
            and shared[-1] + 2 == len(self._turns)
            and self._is_distinctive(shared)
            and rewrites_rejected(self._db, self._turns, shared[-1] + 1, match)
            and sum(found.keys() <= each.alignment.found.keys() for each in self._matches) == 1
        )

    def _is_distinctive(self, shared: Sequence[int]) -> bool:
        """Whether the user said more in them than many chats open with."""
        turns = (self._turns[n] for n in shared)
        return any(each.role == "user" and is_distinctive(each.text) for each in turns)
