"""Supersedes the stored messages that were edited or regenerated since the last import."""

import itertools
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from longrecall import limits
from longrecall.importers.conversation import Branch
from longrecall.importers.ids import Named, as_id
from longrecall.interface import MemoryVerbs
from longrecall.messages import StoredMessage, id_within

_MADE_BY_THE_SERVER = re.compile("[0-9a-f]{32}")


class _Stored(NamedTuple):
    id: str
    timestamp: datetime
    current: bool


class Edits:
    """Compares a conversation's branch with what the user's session holds."""

    def __init__(self, memory: MemoryVerbs, user: str) -> None:
        self._memory, self._user = memory, user

    @cached_property
    def _sessions(self) -> set[str]:
        """They are listed once, so that a first import need not ask about each conversation."""
        sessions, after = set[str](), None
        while True:
            page = self._memory.sessions(self._user, limit=limits.PAGE, after=after)
            sessions.update(session.id for session in page.sessions)
            if not (after := page.next):
                return sessions

    def marked(
        self, messages: Iterator[Named], branch: Branch, flush: Callable[[], None]
    ) -> Iterator[Named]:
        """Marks the first new message with what it replaces. `flush` stores all that waits."""
        if not (first := next(messages, None)):
            return
        session, messages = first.session, itertools.chain([first], messages)
        if session not in self._sessions:
            self._sessions.add(session)
            yield from messages
            return
        flush()
        suffix = id_within(session, "")
        stored = {
            each.id.removesuffix(suffix): _Stored(each.id, each.timestamp, each.current)
            for each in self._messages(session)
        }
        shown = [as_id(id) for id in branch.shown]
        last_common = max((n for n, id in enumerate(shown) if id in stored), default=-1)
        continuation = set(shown[last_common + 1 :])
        replaced = set(map(as_id, branch.replaced))
        outdated = {each.id for id, each in stored.items() if each.current and id in replaced}
        absent = _absent(stored, {*shown, *replaced}) if branch.whole else []
        older = False
        for named in messages:
            if absent and named.message.id in continuation:
                # The file and the session part ways here, and the later of the two wins.
                time = named.message.timestamp
                if not (older := bool(time and time < absent[0].timestamp and not outdated)):
                    outdated.update(each.id for each in absent)
                absent = []
            if named.message.id in stored:
                yield named
            elif older:
                yield named._replace(message=named.message.model_copy(update={"superseded": True}))
            elif outdated:
                yield self._replacing(named, outdated)
                outdated = set()
            else:
                yield named

    def _replacing(self, named: Named, outdated: set[str]) -> Named:
        """A write supersedes all from `replaces` on, except the messages that it sends again."""
        tail = itertools.dropwhile(lambda m: m.id not in outdated, self._messages(named.session))
        if not (first := next(tail, None)):
            return named
        kept = [m for m in tail if m.id not in outdated and m.recallable]
        return named._replace(replaces=first.id, kept=kept)

    def _messages(self, session: str) -> Iterator[StoredMessage]:
        after = None
        while True:
            page = self._memory.messages(self._user, session, limit=limits.PAGE, after=after)
            yield from page.messages
            if not (after := page.next):
                return


def _absent(stored: dict[str, _Stored], in_file: set[str | None]) -> list[_Stored]:
    """Returns what an earlier file brought and this one lacks. Not all keep their old branches."""
    return [
        each
        for id, each in stored.items()
        if each.current and id not in in_file and not _MADE_BY_THE_SERVER.fullmatch(id)
    ]
