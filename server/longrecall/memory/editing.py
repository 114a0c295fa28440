"""The verbs of `Memory` that change or erase what is stored."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from longrecall.changes import Content, Correction, Ids, SessionChange, Subject
from longrecall.fields import Id, checked, now
from longrecall.log import sessions, titles
from longrecall.memory.browsing import Browsing
from longrecall.messages import StoredMessage
from longrecall.results import Mentions, Session
from longrecall.subjects.finder import SubjectFinder
from longrecall.write import Writer


class Editing(Browsing):
    _writer: Writer
    _subjects: SubjectFinder

    def correct(
        self,
        user: str,
        id: str,
        content: Content | None = None,
        *,
        metadata: dict[str, Any] | None = None,
        wait: bool = False,
    ) -> StoredMessage:
        """Changes one message in its place, and erases its old wording. None changes nothing."""
        given = {} if metadata is None else {"metadata": metadata}
        correction = checked(Correction, {"content": content, **given})
        return self._writer.correct(
            self.user_row(user).id, checked(Id, id, "id"), correction, wait=wait
        )

    def mentions(self, user: str, query: str) -> Mentions:
        """Finds all that bears on a subject, for `forget`. It erases nothing."""
        return self._subjects.find(self.user_row(user), checked(Subject, query, "query"))

    def forget(self, user: str, ids: Sequence[str]) -> int:
        """Erases these messages, facts and titles, all or none. Returns how many there were."""
        return self._eraser.erase_all(self.user_row(user).id, set(checked(Ids, ids, "ids")))

    def forget_user(self, user: str) -> int:
        """Erases a user, with their keys, and returns how many messages they had."""
        return self._eraser.erase_user(checked(Id, user, "user"))

    def forget_session(self, user: str, session: str) -> int:
        self.user_row(user)
        return self._eraser.erase_session(user, checked(Id, session, "session"))

    def forget_message(self, user: str, id: str) -> int:
        self.user_row(user)
        return self._eraser.erase_message(user, checked(Id, id, "id"))

    def set_ttl(self, user: str, session: str, ttl: timedelta | str | float | None) -> Session:
        """Erases the session once it has gone unused for `ttl`. With None it is kept for good."""
        return self.change_session(user, session, ttl=ttl)

    def set_title(self, user: str, session: str, title: str | None) -> Session:
        """Erases the old title. No later write or import changes the new one."""
        return self.change_session(user, session, title=title)

    def change_session(self, user: str, session: str, **fields: Any) -> Session:
        """Sets a `title`, a `ttl`, or both at once."""
        change = checked(SessionChange, fields)
        row, session = self.user_row(user), checked(Id, session, "session")
        with self.log.write(user, essential=True) as db:
            if "ttl" in fields:
                sessions.set_ttl(db, row, session, change.ttl, now())
            if "title" in fields:
                titles.put(db, row, row.hash(session), change.title or "", renames=True)
        return self.session(user, session)
