"""The one way to change a user's passages: commit to the log, then pass that on to the index."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection

from longrecall.log import Log, removals, users
from longrecall.log.users import UserRow
from longrecall.store.indexer import Indexer
from longrecall.text.passages import Change


@dataclass
class Transaction:
    db: Connection
    user: UserRow
    """As the log has them now. Their `number` is 0 if it has no such user."""
    change: Change | None = None
    """To be set if the transaction adds or removes a message or a passage."""


class Committer:
    def __init__(self, log: Log, indexer: Indexer) -> None:
        self._log = log
        self._indexer = indexer

    @contextmanager
    def transaction(self, user: str, *, essential: bool = False) -> Iterator[Transaction]:
        with self._indexer.lock(user):
            with self._log.write(user, essential=essential) as db:
                transaction = Transaction(db, users.find(db, user) or UserRow(user))
                yield transaction
                if transaction.change is not None:
                    users.grow(db, transaction.user.number, revision=1)
            if transaction.change is not None:
                self._indexer.publish(transaction.user, transaction.change)

    @contextmanager
    def after_removals(self, user: str, *, essential: bool = False) -> Iterator[Transaction]:
        """Gives a transaction in which every message that was deleted is really gone."""
        while True:
            with self.transaction(user, essential=essential) as transaction:
                if not transaction.user.removing:
                    yield transaction
                    return
            self.remove_some(user)

    def finish_removals(self, user: str) -> None:
        with self.after_removals(user, essential=True):
            pass

    def remove_some(self, user: str) -> None:
        """Carries out one step of a large deletion or edit."""
        with self.transaction(user, essential=True) as transaction:
            if transaction.user.removing:
                transaction.change = Change(removed=removals.step(transaction.db, transaction.user))
