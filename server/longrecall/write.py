"""A write: cuts messages into passages, commits them to the log, and updates the index."""

import uuid
from collections.abc import Callable, Sequence

from sqlalchemy import Connection

from longrecall import limits
from longrecall.changes import Correction
from longrecall.errors import Conflict, Erased, InvalidInput, NotFound, Overloaded, Unavailable
from longrecall.facts.store import changes
from longrecall.facts.store.records import vector_of
from longrecall.fields import microseconds, now, to_json
from longrecall.jobs.cutter import Cutter
from longrecall.jobs.embedder import Embedder
from longrecall.jobs.priority import PriorityGate
from longrecall.log import append, corrections, extractions, messages, removals, users
from longrecall.log.append import Incoming, Write
from longrecall.log.messages import END
from longrecall.log.users import UserRow
from longrecall.messages import Message, SortKey, StoredMessage
from longrecall.results import Added
from longrecall.store.committer import Committer
from longrecall.text.passages import Change
from longrecall_embeddings import Encoder

# A larger write is cut after it is stored, since its passages would hold the write lock too long.
_MAX_CHARACTERS_CUT_AT_ONCE = 200_000
_MAX_MESSAGES_CUT_AT_ONCE = 500
_MESSAGES_BETWEEN_PAUSES = 8


class Writer:
    def __init__(
        self,
        committer: Committer,
        cutter: Cutter,
        embedder: Embedder,
        encoder: Encoder,
        priority: PriorityGate,
        *,
        extracts: bool,
    ) -> None:
        self._committer = committer
        self._cutter = cutter
        self._embedder = embedder
        self._encoder = encoder
        self._extracts = extracts
        self._priority = priority

    def add(
        self,
        user: UserRow,
        session: str,
        batch: Sequence[Message],
        *,
        replaces: str | None = None,
        hides_to: SortKey = END,
        restore: bool = False,
        epoch: str | None = None,
        wait: bool = False,
        only_if: Callable[[Connection, UserRow], bool] | None = None,
    ) -> Added:
        """`only_if` is asked within the transaction. If it says no, that is a Conflict."""
        if user.pending >= limits.BACKLOG_MESSAGES:
            raise Overloaded(
                f"{user.pending:,} of this user's messages are waiting to be embedded. "
                "Nothing was stored; try again later."
            )
        if not wait:
            self._priority.note_call()
        if (large := _is_large(batch)) and user.cutting:
            # This way a search never has more than one large write to wait for.
            self._cutter.catch_up(user)
        incoming = [self._prepare(number, each, large) for number, each in enumerate(batch)]
        spoken = [each for each in incoming if not each.message.added_fact]
        vectors = self._embed_exported_facts(batch)

        with self._committer.after_removals(user.id) as transaction:
            db = transaction.db
            if epoch and epoch != transaction.user.epoch:
                raise Erased("This user was erased meanwhile. Nothing was stored.")
            if only_if and not only_if(db, transaction.user):
                raise Conflict("What these messages rest on was deleted meanwhile.")
            if not transaction.user.number:
                transaction.user = users.create(db, user.id)
            dimension = self._encoder.card.dimension
            write = Write(session, spoken, replaces, restore, now(), dimension, hides_to)
            appended = append.append(db, transaction.user, write)
            transaction.change = appended.change if appended.new else None
            if self._extracts:
                extractions.add(db, list(appended.new.values()))
            stored = len(appended.new)
            if vectors:
                lines = [
                    (each.id, each.message) for each in incoming if each.id not in appended.deleted
                ]
                stored += changes.import_all(db, transaction.user, lines, vectors, restore)

        (self._cutter if large else self._embedder).wake()
        if wait:
            self._embedder.wait_for(appended.sequences, self._cutter)
        added = Added(ids=[each.id for each in incoming], duplicates=len(batch) - stored)
        if appended.deleted:
            added.deleted = len(appended.deleted)
        if epoch is not None:
            added.epoch = transaction.user.epoch
        return added

    def correct(
        self, user: str, id: str, correction: Correction, *, wait: bool = False
    ) -> StoredMessage:
        """Changes a message in place. What was derived from it is erased, and made anew."""
        with self._committer.after_removals(user) as transaction:
            db, row = transaction.db, transaction.user
            if not (old := messages.with_id(db, row, id)):
                raise NotFound("This user has no message with this id.")
            new = correction.applied_to(old.message)
            if new != old.message:
                corrections.correct(db, row, old, new, _body_of(new, "content"))
                changes.follow_correction(db, row, old, new)
                if self._extracts and new.text != old.message.text:
                    extractions.remove(db, [old.sort_key.sequence])
                    extractions.add(db, [old.sort_key.sequence])
                transaction.change = Change(removed=removals.step(db, row))
        self._cutter.wake()
        if wait:
            self._committer.finish_removals(user)
            self._embedder.wait_for([old.sort_key.sequence], self._cutter)
        return new

    @property
    def stalled(self) -> str | None:
        """Why stored messages cannot be cut or embedded at the moment, if they cannot."""
        failure = self._cutter.failure or self._embedder.failure
        return failure.cause if failure else None

    def begin_epoch(self, user: str) -> str:
        """Records the user, so that an erasure can be noticed even before their first message."""
        with self._committer.transaction(user) as transaction:
            return users.find_or_create(transaction.db, user).epoch

    def _embed_exported_facts(self, batch: Sequence[Message]) -> dict[str, bytes]:
        texts = {fact.text for message in batch for fact in message.longrecall_facts or ()}
        if len(texts) > limits.IMPORTED_FACTS:
            raise InvalidInput(f"There are over {limits.IMPORTED_FACTS} facts. Send fewer at once.")
        return {text: fact_vector(self._encoder, text) for text in texts}

    def _prepare(self, number: int, message: Message, cut_later: bool) -> Incoming:
        if (number + 1) % _MESSAGES_BETWEEN_PAUSES == 0:
            self._priority.give_way()
        if (fact := message.added_fact) and not (
            message.longrecall_facts == [fact] and message.text.strip() == fact.text
        ):
            raise InvalidInput(
                f'messages.{number}: a fact without "said" stands for its whole line, so it must '
                "be the only one, with the text of the content. Nothing was stored."
            )
        body = _body_of(message, f"messages.{number}")
        drafts = None
        if not (cut_later and message.recallable):
            said = microseconds(message.timestamp) if message.timestamp else now()
            drafts = list(self._cutter.drafts_of(message, said))
        return Incoming(message.id or uuid.uuid4().hex, message, body, message.content_hash, drafts)


def _body_of(message: Message, place: str) -> messages.Body:
    try:
        to_json(message.longrecall_uncleaned)
        return messages.body_of(message)
    except ValueError as error:
        raise InvalidInput(f"{place}: {error}. Nothing was stored.") from None


def _is_large(batch: Sequence[Message]) -> bool:
    if len(batch) > _MAX_MESSAGES_CUT_AT_ONCE:
        return True
    # A key of the metadata costs about as much as a few words.
    sizes = (len(message.text) + 16 * len(message.metadata or ()) for message in batch)
    return sum(sizes) > _MAX_CHARACTERS_CUT_AT_ONCE


def fact_vector(encoder: Encoder, text: str) -> bytes:
    """Unlike a message, a fact is never embedded again, so it is not stored without its vector."""
    try:
        return vector_of(encoder, text)
    except Exception as error:  # noqa: BLE001 (the runtimes' errors have no common class)
        raise Unavailable(
            f"The embedding model failed on a fact's text ({type(error).__name__}), so it was not "
            "stored. Try again, or reword it."
        ) from None
