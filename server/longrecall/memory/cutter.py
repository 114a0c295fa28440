"""Cuts messages into passages: a small write's at once, and a large one's after it is stored."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sqlalchemy import Row

from longrecall.log import Log, appending, backlog, messages, passages, users
from longrecall.log.appending import Cut
from longrecall.log.schema import Queue
from longrecall.log.users import UserRow
from longrecall.memory.committer import Committer
from longrecall.memory.locks import UserLocks
from longrecall.memory.pace import Pace, Worker
from longrecall.messages import Message
from longrecall.passages import Change, Draft, passage_tags
from longrecall.ranking import traits_of
from longrecall.words import weigh
from longrecall_embeddings import Encoder, split
from longrecall_embeddings.splitting import PASSAGE_CHARACTERS

_DRAFTS_A_STRETCH = 8
_PASSAGES_A_STEP = 256


class Cutter:
    def __init__(
        self,
        log: Log,
        committer: Committer,
        encoder: Encoder,
        pace: Pace,
        on_cut: Callable[[], None],
    ) -> None:
        self._on_cut = on_cut
        self._log = log
        self._committer = committer
        self._encoder = encoder
        self._pace = pace
        self._lock = UserLocks()
        self._last_served = 0
        self._worker = Worker("Cutting", self._step, rest=1.0)
        self.start, self.wake, self.stop = self._worker.start, self._worker.wake, self._worker.stop

    def drafts_of(self, message: Message, timestamp: int, start: int = 0) -> Iterator[Draft]:
        """The passages by which a message can be recalled, from the one numbered `start`."""
        if not message.recallable:
            return
        text = message.text
        tags = passage_tags(message.metadata, len(text) // PASSAGE_CHARACTERS + 1)
        for number, piece in enumerate(split(text, self._encoder.fits)):
            if number >= start:
                yield Draft(tags, piece, piece != text, weigh(piece), traits_of(piece, timestamp))
            if (number + 1) % _DRAFTS_A_STRETCH == 0:
                self._pace.give_way()

    def finish(self, user: UserRow) -> None:
        """Returns once every message that the user has stored so far can be found by its words."""
        with self._log.read() as db:
            newest = backlog.newest(db, user, Queue.UNCUT, 1)
        while newest and self._cut_some(user, until=newest[0]):
            pass

    def _step(self) -> bool:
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

    def _pieces(self, rows: Sequence[Row[Any]], stored: Counter[int]) -> Iterator[Cut]:
        """Each passage that is not stored yet, alone. A Cut with no draft ends its message."""
        for row in rows:
            sort_key, message = messages.entry_of(row)
            end = Cut(message.id, message.session, message, sort_key, row.timestamp, [])
            for draft in self.drafts_of(message, row.timestamp, stored[row.sequence]):
                yield end._replace(drafts=[draft])
            yield end
            self._pace.give_way()

    def _store(self, user: UserRow, step: Sequence[Cut], stored: Counter[int]) -> bool:
        """Returns False if a message was deleted meanwhile, or another replica got further."""
        sequences = sorted({cut.sort_key.sequence for cut in step})
        ended = [cut.sort_key.sequence for cut in step if not cut.drafts]
        with self._committer.transaction(user.id) as transaction:
            db = transaction.db
            if (
                transaction.user.number != user.number
                or backlog.still_uncut(db, sequences) != set(sequences)
                or passages.count(db, sequences) != {s: stored[s] for s in sequences if stored[s]}
            ):
                return False
            added = appending.add_passages(db, user, step, self._encoder.card.dimension)
            backlog.move(db, ended, Queue.BULK)
            backlog.remove_finished(db, user, ended)
            transaction.change = Change(added)
        stored.update(passage.sequence for passage in added)
        self._on_cut()
        return True
