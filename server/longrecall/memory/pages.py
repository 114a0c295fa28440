"""Lists and exports what is stored, in pages that later writes cannot shift."""

import base64
from collections.abc import Callable, Iterator, Sequence

from longrecall.errors import InvalidInput
from longrecall.facts.store import changes
from longrecall.fields import Id, checked
from longrecall.log import Log, messages, sessions, users
from longrecall.log.users import UserRow
from longrecall.messages import SortKey, StoredMessage
from longrecall.results import MessagePage, Session, SessionPage, User, UserPage

_EXPORT_PAGE = 200
_BAD_CURSOR = 'after: this is no cursor. Pass the "next" of the page before.'


def users_page(log: Log, limit: int, after: str | None) -> UserPage:
    with log.read() as db:
        found = users.listed(db, _decoded(after), limit + 1)
    return UserPage(users=found[:limit], next=_next_id(found, limit))


def sessions_page(log: Log, user: UserRow, limit: int, after: str | None) -> SessionPage:
    with log.read() as db:
        found = sessions.listed(db, user, _decoded(after), limit + 1)
    return SessionPage(sessions=found[:limit], next=_next_id(found, limit))


def messages_page(
    log: Log, user: UserRow, session: str, limit: int, after: str | None
) -> MessagePage:
    with log.read() as db:
        page = messages.after(db, user, session, sort_key_of(after), limit)
        more = page and messages.after(db, user, session, page[-1].sort_key, 1)
    cursor = cursor_of(page[-1].sort_key) if more else None
    return MessagePage(messages=[entry.message for entry in page], next=cursor)


def export(log: Log, user: UserRow, latest: Callable[[], UserRow]) -> Iterator[StoredMessage]:
    """`latest` is asked before each page, so that nothing follows its own deletion."""
    with log.read() as db:
        names = sessions.oldest_first(db, user)
    for session in names:
        start = messages.START
        while latest().number == user.number:
            # A read that stayed open would keep erased text in SQLite's write-ahead file.
            with log.read() as db:
                page = messages.after(db, user, session, start, _EXPORT_PAGE)
                lines = changes.with_changes(db, user, page)
            if not page:
                break
            yield from lines
            start = page[-1].sort_key
    with log.read() as db:
        added = changes.added_as_messages(db, user) if users.numbered(db, user.number) else []
    yield from added


def _cursor(text: str) -> str:
    """Encodes it so that it is safe in a URL, whatever id it holds."""
    return base64.b16encode(text.encode()).decode()


def _next_id(found: Sequence[User | Session], limit: int) -> str | None:
    return _cursor(found[limit - 1].id) if len(found) > limit else None


def _decoded(cursor: str | None) -> str:
    try:
        return checked(Id, base64.b16decode(cursor).decode()) if cursor else ""
    except (ValueError, InvalidInput):
        raise InvalidInput(_BAD_CURSOR) from None


def cursor_of(sort_key: SortKey) -> str:
    return _cursor("{} {}".format(*sort_key))


def sort_key_of(cursor: str | None) -> SortKey:
    if not cursor:
        return messages.START
    try:
        time, sequence = map(int, _decoded(cursor).split())
    except ValueError:
        raise InvalidInput(_BAD_CURSOR) from None
    if not (abs(time) < 2**63 and 0 <= sequence < 2**63):
        raise InvalidInput(_BAD_CURSOR)
    return SortKey(time, sequence)
