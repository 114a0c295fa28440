"""Tells a first message that is sent again or edited from the next message of the session.

Either comes as a lone user message: the first from a client that resends its history, the second
from one that sends only what is new.
"""

from sqlalchemy import Connection

from longrecall.chat.recent import Recent
from longrecall.chat.reconciliation import Alignment
from longrecall.chat.rewording import corrects, is_distinctive, says_all_of
from longrecall.fields import now
from longrecall.log import refs, sessions
from longrecall.log.users import UserRow
from longrecall.messages import Message

_MAX_SESSIONS = 4096
_MAX_MESSAGES_OF_A_TURN = 32
_SAME_SITTING = 10 * 60 * 10**6
"""After so many microseconds, a first message that comes again opens another chat."""


class ResentSessions:
    """The sessions whose client this process has lately seen resend its history."""

    def __init__(self) -> None:
        self._seen = Recent[tuple[int, int], bool](_MAX_SESSIONS)

    def add(self, user: UserRow, session: str) -> None:
        self._seen.put((user.number, user.hash(session)), True)

    def holds(self, user: UserRow, session: str) -> bool:
        return bool(self._seen.get((user.number, user.hash(session))))


def session_just_left(db: Connection, user: UserRow) -> str | None:
    """Returns the session that was last spoken in, if that was a moment ago."""
    session = sessions.previous(db, user, None, now())
    last = refs.ending(db, user, session, 1) if session else []
    return session if last and now() - last[0].sort_key.time < _SAME_SITTING else None


def restart(
    db: Connection, user: UserRow, session: str, message: Message, *, resends: bool
) -> Alignment | None:
    """Aligns a lone message with the session's first, if it regenerates or edits that one.

    `resends` says that the session's client is known to resend its history.
    """
    stored = refs.ending(db, user, session, 2**62 if resends else _MAX_MESSAGES_OF_A_TURN + 1)
    questions = [ref for ref in stored if ref.role == "user"]
    if not questions or stored[0].role != "user" or stored[-1].role != "assistant":
        return None
    one_turn = len(questions) == 1 and len(stored) <= _MAX_MESSAGES_OF_A_TURN
    if not (one_turn or resends):
        return None
    first = refs.messages_of(db, stored[:1])[stored[0].id]
    new, old = message.text.strip(), first.text.strip()
    if not (message.media or is_distinctive(old)) or bool(message.media) != bool(first.media):
        return None
    if new == old and message.media == first.media and one_turn:
        return Alignment(1, {0: stored[0]}, stored[1:])
    # "Anna is allergic to nuts" may be followed by the same about Maria, and must not be lost.
    is_edit = corrects(new, old) and (resends or says_all_of(new, old))
    return Alignment(0, {}, stored) if is_edit else None
