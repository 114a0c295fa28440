"""Follows `previous_response_id`, which names a conversation that the model's server holds.

That server also holds every block that we added, and knows nothing of our users or their deletions.
So an id is passed on only if we gave it to this user, and nothing of theirs was deleted since.
Otherwise the conversation is rebuilt from the log.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from longrecall.chat.blocks import ShownFacts, still_hold
from longrecall.chat.recent import Recent
from longrecall.errors import NotFound
from longrecall.formats.openai_responses import INSTRUCTIONS
from longrecall.log import messages, sessions, tombstones
from longrecall.log.users import UserRow
from longrecall.messages import INSTRUCTING_ROLES, Entry, Message, SortKey

_MAX_LINKS = 8192
_PAGE = 256


class Link(NamedTuple):
    """What is known of a response that this process has passed to its user."""

    user_number: int
    session: str
    reply: str | None
    """The id under which it is stored."""
    deletions: int
    """The checksum of the user's tombstones when its turn began."""
    facts: ShownFacts
    """The facts that the model's server holds with it."""
    logged: bool
    """Whether each of its turns was to be stored."""


class Chain(NamedTuple):
    """The conversation that a request continues."""

    session: str | None = None
    history: Sequence[Message] = ()
    intact: bool = True
    """Whether the model's server holds nothing of it that has been deleted here."""
    facts: ShownFacts = frozenset()
    logged: bool = True

    def ahead_of(self, said: Sequence[Message]) -> list[Message]:
        """Returns the request's messages as a client that resends its history would have them."""
        again = {each.content_hash for each in said if each.role in INSTRUCTING_ROLES}
        history = (each for each in self.history if each.content_hash not in again)
        given = list(itertools.takewhile(_is_instructions, said))
        return [*given, *history, *said[len(given) :]]


class Chains:
    def __init__(self) -> None:
        self._links = Recent[tuple[str, str], Link](_MAX_LINKS)

    def add(self, user: UserRow, response: str, link: Link) -> None:
        self._links.put((user.id, response), link)

    def find(self, db: Connection, user: UserRow, session: str | None, response: str) -> Chain:
        link = self._links.get((user.id, response))
        if link and link.user_number not in (0, user.number):
            # The user has been erased since, and with them the whole conversation.
            return Chain(intact=False)
        stored = link.reply if link else response
        row = messages.rows_by_id(db, user, [stored]).get(stored) if stored else None
        own = sessions.id_of(db, user, row.session_hash) if row else link and link.session
        if not (own or (session and sessions.state(db, user, session))):
            raise not_found("is not one that this user got here")
        own = own or str(session)
        history = _history(db, user, own, SortKey(row.sort_time, row.sequence) if row else None)
        if not link:
            return Chain(own, history, intact=False)
        intact = link.deletions == tombstones.checksum(db, user) and still_hold(
            db, user, link.facts
        )
        return Chain(own, history if link.logged else (), intact, link.facts, link.logged)


def not_found(cause: str) -> NotFound:
    return NotFound(
        f"previous_response_id: that response {cause}. Send the whole conversation in `input`.",
        code="previous_response_not_found",
        param="previous_response_id",
    )


def _is_instructions(message: Message) -> bool:
    return getattr(message, "item", None) == INSTRUCTIONS


def entries_of(db: Connection, user: UserRow, session: str) -> Iterator[Entry]:
    """Yields all that the session holds, on any branch, oldest first."""
    start = messages.START
    while page := messages.after(db, user, session, start, _PAGE):
        yield from page
        start = page[-1].sort_key


def _history(db: Connection, user: UserRow, session: str, end: SortKey | None) -> list[Message]:
    """Returns the messages that lead to `end`, or with no end the session's current ones."""
    entries, last = entries_of(db, user, session), end or messages.END
    stored = [each.message for each in itertools.takewhile(lambda e: e.sort_key <= last, entries)]
    # A client may go back to a branch that a later request has superseded.
    branch = len(list(itertools.takewhile(lambda m: m.superseded, stored[::-1]))) if end else 0
    turns: list[Message] = [
        message.model_copy(update={"superseded": False})
        for number, message in enumerate(stored)
        if message.current or (number >= len(stored) - branch and not message.interrupted)
        if message.role not in INSTRUCTING_ROLES
    ]
    # `instructions` last for one request, and system messages in `input` for the whole chain.
    pinned = messages.instructions(db, user, session, end or messages.END)
    return [each.message for each in pinned if not _is_instructions(each.message)] + turns
