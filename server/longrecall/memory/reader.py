"""Lists and exports what is stored, in pages that later writes cannot shift."""

import base64
from collections.abc import Callable, Iterator, Sequence

from longrecall.errors import InvalidInput
from longrecall.fields import Id, checked
from longrecall.log import Log, messages, sessions, users
from longrecall.log.users import UserRow
from longrecall.messages import SortKey, StoredMessage
from longrecall.results import MessagePage, Session, SessionPage, User, UserPage

_EXPORT_PAGE = 200
_BAD_CURSOR = 'after: this is no cursor. Pass the "next" of the page before.'


class Reader:
    def __init__(self, log: Log) -> None:
        self._log = log

    def users(self, limit: int, after: str | None) -> UserPage:
        with self._log.read() as db:
            found = users.listed(db, _opened(after), limit + 1)
        return UserPage(users=found[:limit], next=_next_id(found, limit))

    def sessions(self, owner: UserRow, limit: int, after: str | None) -> SessionPage:
        with self._log.read() as db:
            found = sessions.listed(db, owner, _opened(after), limit + 1)
        return SessionPage(sessions=found[:limit], next=_next_id(found, limit))

    def messages(self, owner: UserRow, session: str, limit: int, after: str | None) -> MessagePage:
        with self._log.read() as db:
            page = messages.after(db, owner, session, _place(after), limit)
            more = page and messages.after(db, owner, session, page[-1].sort_key, 1)
        cursor = _cursor("{} {}".format(*page[-1].sort_key)) if more else None
        return MessagePage(messages=[entry.message for entry in page], next=cursor)

    def export(self, owner: UserRow, latest: Callable[[], UserRow]) -> Iterator[StoredMessage]:
        """`latest` is asked before each page, so that nothing follows its own deletion."""
        with self._log.read() as db:
            names = sessions.oldest_first(db, owner)
        for session in names:
            place = messages.START
            while latest().number == owner.number:
                # A read that stayed open would keep erased text in SQLite's write-ahead file.
                with self._log.read() as db:
                    page = messages.after(db, owner, session, place, _EXPORT_PAGE)
                if not page:
                    break
                yield from (entry.message for entry in page)
                place = page[-1].sort_key


def _cursor(text: str) -> str:
    """Safe in a URL as it is, whatever the id that it holds."""
    return base64.b16encode(text.encode()).decode()


def _next_id(found: Sequence[User | Session], limit: int) -> str | None:
    return _cursor(found[limit - 1].id) if len(found) > limit else None


def _opened(cursor: str | None) -> str:
    try:
        return checked(Id, base64.b16decode(cursor).decode()) if cursor else ""
    except (ValueError, InvalidInput):
        raise InvalidInput(_BAD_CURSOR) from None


def _place(cursor: str | None) -> SortKey:
    if not cursor:
        return messages.START
    try:
        time, sequence = map(int, _opened(cursor).split())
    except ValueError:
        raise InvalidInput(_BAD_CURSOR) from None
    if not (abs(time) < 2**63 and 0 <= sequence < 2**63):
        raise InvalidInput(_BAD_CURSOR)
    return SortKey(time, sequence)
