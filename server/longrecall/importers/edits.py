"""Supersedes the stored messages that were edited or regenerated since the last import."""

import itertools
import re
from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from functools import cached_property, partial
from typing import NamedTuple

from longrecall.importers.conversation import Branch
from longrecall.importers.ids import Named, as_id
from longrecall.interface import MemoryVerbs
from longrecall.messages import StoredMessage, id_within
from longrecall.pages import all_pages

_MADE_BY_THE_SERVER = re.compile("[0-9a-f]{32}")


class _Stored(NamedTuple):
    id_in_file: str
    timestamp: datetime
    current: bool
    text_hash: int


class Edits:
    """Compares a conversation's branch with what the user's session holds."""

    def __init__(self, memory: MemoryVerbs, user: str) -> None:
        self._memory, self._user = memory, user

    def marked(
        self, messages: Iterator[Named], branch: Branch, flush: Callable[[], None]
    ) -> Iterator[Named]:
        """Marks the first new message with what it replaces. `flush` stores all that waits."""
        if not (first := next(messages, None)):
            return iter(())
        messages = itertools.chain([first], messages)
        if first.session not in self._sessions:
            self._sessions.add(first.session)
            return messages
        flush()
        suffix = id_within(first.session, "")
        stored = {
            m.id: _Stored(m.id.removesuffix(suffix), m.timestamp, m.current, hash(m.raw_text))
            for m in self._messages(first.session)
        }
        return self._compared(messages, branch, stored)

    def reworded(self, named: Named) -> Named:
        """Some programs edit a message in place, so its new wording needs another id."""
        id = str(named.message.id)
        message = named.message.model_copy(update={"id": id_within(named.session, id)})
        return self._replacing(named._replace(message=message, edited=False), {id})

    def _compared(
        self, messages: Iterator[Named], branch: Branch, stored: dict[str, _Stored]
    ) -> Iterator[Named]:
        known = {each.id_in_file for each in stored.values()}
        shown, replaced = [*map(as_id, branch.shown)], {*map(as_id, branch.replaced)}
        continuation = set(itertools.takewhile(lambda id: id not in known, reversed(shown)))
        outdated = {id for id, m in stored.items() if m.current and m.id_in_file in replaced}
        absent = _absent(stored, {*shown, *replaced}) if branch.whole else []
        older = False
        for named in messages:
            message = named.message
            if absent and message.id in continuation:
                # The file and the session part ways here, and the later of the two wins.
                time, theirs = message.timestamp, stored[absent[0]].timestamp
                if not (older := bool(time and time < theirs and not outdated)):
                    outdated.update(absent)
                absent = []
            if message.id in known:
                yield named._replace(edited=_differs(named, stored.get(str(message.id))))
            elif older:
                yield named._replace(message=message.model_copy(update={"superseded": True}))
            elif outdated:
                yield self._replacing(named, outdated)
                outdated = set()
            else:
                yield named

    def _replacing(self, named: Named, outdated: Collection[str]) -> Named:
        """A write supersedes all from `replaces` on, except the messages that it sends again."""
        tail = itertools.dropwhile(lambda m: m.id not in outdated, self._messages(named.session))
        if not (first := next(tail, None)):
            return named
        kept = [m for m in tail if m.id not in outdated and m.recallable]
        return named._replace(replaces=first.id, kept=kept)

    @cached_property
    def _sessions(self) -> set[str]:
        """They are listed once, so that a first import need not ask about each conversation."""
        listed = all_pages("sessions", partial(self._memory.sessions, self._user))
        return {session.id for session in listed}

    def _messages(self, session: str) -> Iterator[StoredMessage]:
        return all_pages("messages", partial(self._memory.messages, self._user, session))


def _absent(stored: dict[str, _Stored], in_file: set[str | None]) -> list[str]:
    """Returns what an earlier file brought and this one lacks. Not all keep their old branches."""
    return [
        id
        for id, each in stored.items()
        if each.current and each.id_in_file not in in_file and not _MADE_BY_THE_SERVER.fullmatch(id)
    ]


def _differs(named: Named, stored: _Stored | None) -> bool:
    texts = named.message.raw_text, (named.message.longrecall_uncleaned or {}).get("content")
    return bool(stored and stored.text_hash not in map(hash, texts))
