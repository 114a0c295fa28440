"""Cuts messages into passages: a small write's at once, and a large one's after it is stored."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from longrecall.errors import Unavailable
from longrecall.jobs.priority import PriorityGate
from longrecall.jobs.runner import Job
from longrecall.log import Log, append, backlog, messages, passages, users
from longrecall.log.append import Cut
from longrecall.log.schema import Queue
from longrecall.log.users import UserRow
from longrecall.messages import Message
from longrecall.store.committer import Committer
from longrecall.store.locks import UserLocks
from longrecall.text.features import features_of
from longrecall.text.passages import Change, Draft, passage_tags
from longrecall.text.terms import bm25_weights
from longrecall_embeddings import Encoder, split
from longrecall_embeddings.splitting import PASSAGE_CHARACTERS

_DRAFTS_BETWEEN_PAUSES = 8
_PASSAGES_A_STEP = 256


class Cutter(Job):
    def __init__(
        self,
        log: Log,
        committer: Committer,
        encoder: Encoder,
        priority: PriorityGate,
        on_cut: Callable[[], None],
    ) -> None:
        super().__init__()
        self._on_cut = on_cut
        self._log = log
        self._committer = committer
        self._encoder = encoder
        self._priority = priority
        self._lock = UserLocks()
        self._last_served = 0

    def drafts_of(self, message: Message, timestamp: int, start: int = 0) -> Iterator[Draft]:
        """Yields the passages of a message, from the one numbered `start`."""
        if not message.recallable:
            return
        text = message.text
        tags = passage_tags(message.metadata, len(text) // PASSAGE_CHARACTERS + 1)
        for number, piece in enumerate(split(text, self._encoder.fits)):
            if number >= start:
                yield Draft(
                    tags, piece, piece != text, bm25_weights(piece), features_of(piece, timestamp)
                )
            if (number + 1) % _DRAFTS_BETWEEN_PAUSES == 0:
                self._priority.give_way()

    def catch_up(self, user: UserRow) -> None:
        """Returns once every message that the user has stored so far can be found by its words."""
        with self._log.read() as db:
            newest = backlog.newest(db, user, Queue.UNCUT, 1)
        while newest and self._cut_some(user, until=newest[0]):
            pass

    def make_searchable(self, user: UserRow) -> UserRow:
        """Catches up if there is a need, and returns the user's row as it is then."""
        if not user.cutting:
            return user
        # On a full disk, the passages that are already stored must still be found.
        with suppress(Unavailable):
            self.catch_up(user)
        with self._log.read() as db:
            return users.numbered(db, user.number) or UserRow(user.id)

    def step(self) -> bool:
        with self._log.read() as db:
            number = backlog.next_user(db, Queue.UNCUT, self._last_served)
            user = users.numbered(db, number) if number else None
        self._last_served = number or 0
        return user is not None and self._cut_some(user)

    def _cut_some(self, user: UserRow, until: int | None = None) -> bool:
        """Returns False if no message up to the sequence number `until` was waiting."""
        with self._lock(user.id):
            with self._log.read() as db:
                uncut = backlog.uncut(db, user) if users.numbered(db, user.number) else []
                rows = list(messages.rows_by_sequence(db, uncut))
                stored = Counter(passages.count(db, uncut))
            if not rows or (until and rows[0].sequence > until):
                return False
            pieces = self._pieces(rows, stored.copy())
            while step := list(itertools.islice(pieces, _PASSAGES_A_STEP)):
                if not self._store(user, step, stored):
                    break
        return True

    def _pieces(self, rows: Sequence[messages.MessageRow], stored: Counter[int]) -> Iterator[Cut]:
        """Yields a Cut for each passage still to be stored, and an empty one after each message."""
        for row in rows:
            sort_key, message = messages.entry_of(row)
            end = Cut(message.id, message.session, message, sort_key, row.timestamp, [])
            for draft in self.drafts_of(message, row.timestamp, stored[row.sequence]):
                # The user's next search waits for this work, so embedding must leave it a core.
                self._priority.note_call()
                yield end._replace(drafts=[draft])
            yield end
            self._priority.give_way()

    def _store(self, user: UserRow, step: Sequence[Cut], stored: Counter[int]) -> bool:
        """Returns False if a message was deleted or corrected, or another replica got further."""
        sequences = sorted({cut.sort_key.sequence for cut in step})
        ended = [cut.sort_key.sequence for cut in step if not cut.drafts]
        with self._committer.transaction(user.id) as transaction:
            db = transaction.db
            if (
                transaction.user.number != user.number
                or backlog.still_uncut(db, sequences) != set(sequences)
                or messages.corrected_since(db, ((c.sort_key, c.message) for c in step))
                or passages.count(db, sequences) != {s: stored[s] for s in sequences if stored[s]}
            ):
                return False
            added = append.add_passages(db, user, step, self._encoder.card.dimension)
            backlog.move(db, ended, Queue.BULK)
            transaction.change = Change(added)
        stored.update(passage.sequence for passage in added)
        self._on_cut()
        return True
