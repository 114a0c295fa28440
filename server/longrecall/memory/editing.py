"""The verbs of `Memory` that change or erase what is stored."""

from datetime import timedelta
from typing import Any

from longrecall.changes import SessionChange
from longrecall.fields import Id, checked, now
from longrecall.log import sessions, titles
from longrecall.memory.browsing import Browsing
from longrecall.results import Session


class Editing(Browsing):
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
