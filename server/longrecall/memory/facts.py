"""Lists, adds, changes and dismisses a user's facts."""

from collections.abc import Callable
from dataclasses import dataclass

from longrecall.changes import FactChange, FactRequest
from longrecall.facts.store import changes
from longrecall.facts.store.records import fact_of
from longrecall.facts.tuning import LIST_THRESHOLD
from longrecall.fields import Id, checked, now
from longrecall.log import Log, facts, users
from longrecall.log.users import UserRow
from longrecall.memory.cursors import cursor_of, sort_key_in
from longrecall.messages import ExportedFact, FactKind
from longrecall.requests import PageSize
from longrecall.results import Fact, FactPage
from longrecall.store.committer import Committer
from longrecall.write import fact_vector
from longrecall_embeddings import Encoder


@dataclass(frozen=True)
class Facts:
    _log: Log
    _committer: Committer
    _encoder: Encoder
    _user_row: Callable[[str], UserRow]

    def add(self, user: str, text: str, *, kind: FactKind = "fact", pinned: bool = False) -> Fact:
        """Adds a fact that comes from no message. A pinned one is in every prompt with facts."""
        request = checked(FactRequest, {"text": text, "kind": kind, "pinned": pinned})
        fact, vector = ExportedFact(**dict(request)), fact_vector(self._encoder, request.text)
        with self._committer.after_removals(self._user_row(user).id) as transaction:
            row = users.find_or_create(transaction.db, user)
            return fact_of([changes.add(transaction.db, row, fact, vector, now())])

    def change(
        self,
        user: str,
        id: str,
        *,
        text: str | None = None,
        kind: FactKind | None = None,
        pinned: bool | None = None,
    ) -> Fact:
        """Changes what is given. The fact's messages stay as they are."""
        request = checked(FactChange, {"text": text, "kind": kind, "pinned": pinned})
        fields = request.model_dump(exclude_none=True)
        if request.text:
            fields["vector"] = fact_vector(self._encoder, request.text)
        with self._committer.after_removals(self._user_row(user).id) as transaction:
            db, row = transaction.db, transaction.user
            return fact_of(changes.change(db, row, checked(Id, id, "id"), fields))

    def dismiss(self, user: str, id: str) -> int:
        """Takes a fact out of every list and prompt for good. Returns 0 if there was none."""
        with self._committer.after_removals(self._user_row(user).id, essential=True) as transaction:
            return changes.dismiss(transaction.db, transaction.user, checked(Id, id, "id"))

    def list(self, user: str, *, limit: int = 100, after: str | None = None) -> FactPage:
        """Returns a page of what is known of the user, in the order in which it was first said."""
        row, limit = self._user_row(user), checked(PageSize, limit, "limit")
        with self._log.read() as db:
            listed = facts.listed(db, row, LIST_THRESHOLD, sort_key_in(after), limit + 1)
            ids = [id for _, id in listed[:limit]]
            rows = facts.in_force_by_id(db, row, ids)
        more = cursor_of(*listed[limit - 1]) if len(listed) > limit else None
        return FactPage(facts=[fact_of(rows[id]) for id in ids if id in rows], next=more)
