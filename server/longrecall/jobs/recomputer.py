"""Recomputes the terms, features and facts of stored messages after their code has changed."""

from longrecall.jobs.priority import PriorityGate
from longrecall.jobs.runner import Job
from longrecall.log import Log, backlog, passages, users
from longrecall.store.committer import Committer
from longrecall.text import features
from longrecall.text.passages import Change, Passage
from longrecall.text.terms import bm25_weights

_PASSAGES_A_STEP = 128


class Recomputer(Job):
    """Each user's row records the version that all their passages have, and how far a run is."""

    idle_seconds = 60.0

    def __init__(self, log: Log, committer: Committer, priority: PriorityGate) -> None:
        super().__init__()
        self._log, self._committer, self._priority = log, committer, priority

    def step(self) -> bool:
        with self._log.claim("recompute") as claimed:
            with self._log.read() as db:
                outdated = users.first_outdated(db, features.VERSION) if claimed else None
                if outdated is None:
                    return False
                user, done_to = outdated
                old = passages.after(db, user, done_to, _PASSAGES_A_STEP)
            changed = [new for each in old if (new := self._recomputed(each)) != each]
            with self._committer.transaction(user.id) as transaction:
                db = transaction.db
                if transaction.user.number == user.number:
                    if changed:
                        transaction.change = Change(*passages.replace(db, user, changed))
                    backlog.add_again(db, user, [p.sequence for p in old if p.role == "user"])
                    users.set_recomputed(db, user, old[-1].id if old else None, features.VERSION)
        return True

    def _recomputed(self, passage: Passage) -> Passage:
        self._priority.give_way()
        derived = features.features_of(passage.text, passage.timestamp)
        return passage._replace(words=bm25_weights(passage.text), features=derived)
