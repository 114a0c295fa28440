"""The way of a message in: cut into passages, committed to the log, published to the index."""

import uuid
from collections.abc import Callable, Sequence

from sqlalchemy import Connection

from longrecall import limits
from longrecall.errors import Conflict, InvalidInput, Overloaded
from longrecall.fields import microseconds, now
from longrecall.log import Log, appending, messages, users
from longrecall.log.appending import Incoming
from longrecall.log.users import Owner
from longrecall.memory.embedder import Embedder
from longrecall.memory.indexer import Indexer
from longrecall.memory.pace import Pace
from longrecall.messages import INSTRUCTING_ROLES, Message
from longrecall.passages import Draft
from longrecall.ranking import traits_of
from longrecall.results import Added
from longrecall.words import weigh
from longrecall_embeddings import Encoder, split

_DRAFTS_A_STRETCH = 8


class Writer:
    def __init__(
        self, log: Log, indexer: Indexer, embedder: Embedder, encoder: Encoder, pace: Pace
    ) -> None:
        self._log = log
        self._indexer = indexer
        self._embedder = embedder
        self._encoder = encoder
        self._pace = pace

    def add(
        self,
        owner: Owner,
        session: str,
        batch: Sequence[Message],
        *,
        replaces: str | None = None,
        wait: bool = False,
        only_if: Callable[[Connection], bool] | None = None,
    ) -> Added:
        """`only_if` is asked within the transaction. If it says no, that is a Conflict."""
        if owner.pending >= limits.BACKLOG_MESSAGES:
            raise Overloaded(
                f"{owner.pending:,} of this user's messages are waiting to be embedded. "
                "Nothing was stored; try again later."
            )
        if not wait:
            self._pace.note_call()
        incoming = [self._prepare(number, message) for number, message in enumerate(batch)]
        with self._indexer.lock(owner.id):
            with self._log.write(owner.id) as db:
                owner = users.find_or_create(db, owner.id)
                if only_if and not only_if(db):
                    raise Conflict("What these messages rest on was deleted meanwhile.")
                appended = appending.append(db, owner, session, incoming, replaces, now())
            if appended.duplicates < len(batch):
                self._indexer.publish(owner, appended.change)
        self._embedder.wake()
        if wait:
            self._embedder.wait_for(appended.arrivals)
        return Added(ids=[each.id for each in incoming], duplicates=appended.duplicates)

    def drafts_of(self, message: Message) -> list[Draft]:
        """The passages by which a message can be recalled."""
        if message.role in INSTRUCTING_ROLES or not message.current:
            return []
        said = microseconds(message.timestamp) if message.timestamp else now()
        text, drafts = message.text, []
        for piece in split(text, self._encoder.fits):
            drafts.append(Draft(piece, piece != text, weigh(piece), traits_of(piece, said)))
            if len(drafts) % _DRAFTS_A_STRETCH == 0:
                self._pace.give_way()
        return drafts

    def _prepare(self, number: int, message: Message) -> Incoming:
        if (number + 1) % _DRAFTS_A_STRETCH == 0:
            self._pace.give_way()
        try:
            body = messages.body_of(message)
        except ValueError as error:
            raise InvalidInput(f"messages.{number}: {error}. Nothing was stored.") from None
        id = message.id or uuid.uuid4().hex
        return Incoming(id, message, body, message.gist, self.drafts_of(message))
