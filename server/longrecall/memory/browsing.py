"""The verbs of `Memory` that list and export what is stored."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

from sqlalchemy import Connection

from longrecall.changes import ListQuery, SessionOrder
from longrecall.errors import InvalidInput, NotFound, Unavailable
from longrecall.facts.store import changes
from longrecall.fields import Id, checked, now
from longrecall.jobs.eraser import Eraser
from longrecall.log import Log, messages, sessions, users
from longrecall.log.users import UserRow
from longrecall.memory.cursors import cursor_of, id_in, number_and_id_in, sort_key_in
from longrecall.messages import Entry, SortKey, StoredMessage
from longrecall.requests import PageSize
from longrecall.results import MessagePage, Session, SessionPage, UserPage
from longrecall.text.terms import normalize

_EXPORT_PAGE = 200


class Browsing:
    log: Log
    _eraser: Eraser

    def users(self, *, limit: int = 100, after: str | None = None, query: str = "") -> UserPage:
        """Returns a page of the users whose id holds `query`, sorted by id."""
        limit, query = checked(PageSize, limit, "limit"), checked(ListQuery, query, "query")
        with self.log.read() as db:
            found = users.listed(db, id_in(after), limit + 1, query.casefold())
        more = cursor_of(found[limit - 1].id) if len(found) > limit else None
        return UserPage(users=found[:limit], next=more)

    def sessions(
        self,
        user: str,
        *,
        limit: int = 100,
        after: str | None = None,
        query: str = "",
        order: SessionOrder = "id",
    ) -> SessionPage:
        """Returns a page of the sessions whose title or id holds each word of `query`."""
        row, limit = self.user_row(user), checked(PageSize, limit, "limit")
        words = normalize(checked(ListQuery, query, "query")).split()
        if order not in get_args(SessionOrder):
            raise InvalidInput('order: must be "id" or "recent".')
        start = number_and_id_in(after) if after else None
        with self.log.read() as db:
            places = (
                (-each.last if order == "recent" else 0, each.id)
                for each in sessions.headings(db, row)
                if all(word in normalize(f"{each.title} {each.id}") for word in words)
            )
            page = heapq.nsmallest(limit + 1, (p for p in places if not start or p > start))
            found = sessions.described(db, row, [id for _, id in page[:limit]])
        more = cursor_of(*page[limit - 1]) if len(page) > limit else None
        return SessionPage(sessions=found, next=more)

    def session(self, user: str, session: str) -> Session:
        row = self.user_row(user)
        with self.log.read() as db:
            if found := sessions.described(db, row, [checked(Id, session, "session")]):
                return found[0]
        raise NotFound("This user has no such session. It begins with its first message.")

    def messages(
        self,
        user: str,
        session: str,
        *,
        limit: int = 100,
        after: str | None = None,
        before: str | None = None,
        around: str | None = None,
        last: bool = False,
    ) -> MessagePage:
        """Returns a page, oldest first: the first, or the one that an argument names.

        `after` and `before` take a cursor, and `around` the id of a message.
        """
        session, limit = checked(Id, session, "session"), checked(PageSize, limit, "limit")
        if sum(map(bool, (after, before, around, last))) > 1:
            raise InvalidInput("Give only one of after, before, around and last.")
        row = self.user_row(user)
        with self.log.read() as db:
            if around:
                page = _page_around(db, row, session, checked(Id, around, "around"), limit)
            elif before or last:
                end = sort_key_in(before) if before else messages.END
                page = messages.before(db, row, session, end, limit)
            else:
                page = messages.after(db, row, session, sort_key_in(after), limit)
            earlier = page and messages.before(db, row, session, page[0].sort_key, 1)
            later = page and messages.after(db, row, session, page[-1].sort_key, 1)
        return MessagePage(
            messages=[entry.message for entry in page],
            next=cursor_of(*page[-1].sort_key) if later else None,
            previous=cursor_of(*page[0].sort_key) if earlier else None,
        )

    def message(self, user: str, id: str) -> StoredMessage:
        row = self.user_row(user)
        with self.log.read() as db:
            if entry := messages.with_id(db, row, checked(Id, id, "id")):
                return entry.message
        raise NotFound("This user has no message with this id.")

    def export(self, user: str) -> Iterator[StoredMessage]:
        """Yields all of a user's messages, session by session."""
        return self._exported(self.user_row(user))

    def user_row(self, user: str, *, using: str | None = None) -> UserRow:
        """Starts every call on a user: erases expired sessions, and keeps the one in use alive."""
        row = self._eraser.up_to_date(checked(Id, user, "user"))
        if row.expires and using:
            with self.log.read() as db:
                due = sessions.needs_touch(db, row, using, now())
            if due:
                with suppress(Unavailable), self.log.write(user, essential=True) as db:
                    sessions.touch(db, row, using, now())
        return row

    def _exported(self, user: UserRow) -> Iterator[StoredMessage]:
        with self.log.read() as db:
            names = sessions.oldest_first(db, user)
        for session in names:
            start = messages.START
            # The row is read before each page, so that nothing follows its own deletion.
            while self.user_row(user.id).number == user.number:
                # A read that stayed open would keep erased text in SQLite's write-ahead file.
                with self.log.read() as db:
                    page = messages.after(db, user, session, start, _EXPORT_PAGE)
                    lines = changes.with_changes(db, user, page)
                    if lines and start == messages.START:
                        lines[0] = _with_title(db, user, lines[0])
                if not page:
                    break
                yield from lines
                start = page[-1].sort_key
        with self.log.read() as db:
            added = changes.added_as_messages(db, user) if users.numbered(db, user.number) else []
        yield from added


def _page_around(db: Connection, user: UserRow, session: str, id: str, limit: int) -> list[Entry]:
    row = messages.rows_by_id(db, user, [id]).get(id)
    if row is None or row.session_hash != user.hash(session):
        raise NotFound("around: this session has no message with this id.")
    later = messages.after(db, user, session, SortKey(row.sort_time, row.sequence - 1), limit)
    room = max(limit // 2, limit - len(later))
    earlier = messages.before(db, user, session, SortKey(row.sort_time, row.sequence), room)
    return (earlier + later)[:limit]


def _with_title(db: Connection, user: UserRow, first: StoredMessage) -> StoredMessage:
    title = next((each.title for each in sessions.described(db, user, [first.session])), None)
    return first.model_copy(update={"longrecall_title": title}) if title else first
