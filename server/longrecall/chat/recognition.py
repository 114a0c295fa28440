"""Finds a chat request's messages in the log: in which session, and which of them were deleted."""

import itertools
import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from longrecall.chat.reconciliation import Alignment, Said, align, continuation
from longrecall.log import refs, tombstones
from longrecall.log.refs import MessageRef
from longrecall.log.users import UserRow
from longrecall.messages import Message

# With no session named, a shared greeting or example must not pass for an edit of another chat.
_MATCHES_TO_REGENERATE, _MATCHES_TO_EDIT = 3, 4
_WRAPPINGS_TRIED = 8


class Match(NamedTuple):
    session: str
    alignment: Alignment
    stored: list[MessageRef]
    """The end of the session."""
    deleted: set[int]
    """The numbers of the request's messages that were deleted from this conversation."""
    interrupted: set[int]
    """The numbers of those that are the start of an interrupted reply."""


class Recogniser:
    def __init__(
        self, db: Connection, user: UserRow, turns: Sequence[Message], waiting: Collection[str]
    ) -> None:
        """`waiting` has the ids of the questions that the model is answering at this moment."""
        self._db, self._user, self._turns, self._waiting = db, user, turns, waiting
        self._sent = [Said(m.role, user.hash(m.content_hash), bool(m.tool_calls)) for m in turns]
        self._hashes = {said.content_hash for said in self._sent}
        self._deleted = tombstones.sessions_by_content(db, user, self._hashes)

    def match(self, session: str | None) -> Match:
        if session:
            return self._with_media_compared(self._in(session))
        match = self._continued() or self._in(f"chat-{uuid.uuid4().hex}")
        # What lies ahead of the session may be a conversation that was deleted whole.
        ahead = self._sent[: min(match.alignment.found, default=len(self._sent))]
        for deleted in self._deleted.values():
            numbers = {n for n, said in enumerate(ahead) if said.content_hash in deleted}
            if len({ahead[n].role for n in numbers}) > 1:
                match.deleted.update(numbers)
        return self._with_media_compared(match)

    def _continued(self) -> Match | None:
        """Returns the one session that the request extends, or clearly edits."""
        fitting: dict[tuple[int, bool], list[Match]] = {}
        answered = any(said.role == "assistant" for said in self._sent)
        for match in map(self._in, refs.sessions_with(self._db, self._user, self._hashes)):
            known, found, rejected = match.alignment
            if rejected:
                least = _MATCHES_TO_REGENERATE if known == len(self._sent) else _MATCHES_TO_EDIT
            else:
                # A first message is a retry only of a session that holds nothing else.
                least = min(2, len(match.stored)) if answered else len(match.stored)
            if len(found) >= max(least, 1):
                fitting.setdefault((len(found), not rejected), []).append(match)
        best = fitting[max(fitting)] if fitting else []
        return best[0] if len(best) == 1 else None

    def _in(self, session: str) -> Match:
        sent, halves = self._sent, set[int]()
        deleted = self._deleted.get(self._user.hash(session), set()) | self._deleted.get(
            None, set()
        )
        stored = self._ending(session, len(sent) + 1 + len(self._waiting))
        if not (alignment := continuation(sent, stored)):
            stored = self._ending(session, 2**62)
            halves, sent = self._interrupted(session, stored), self._unwrapped(stored)
            alignment = align(sent, stored, deleted | {sent[n].content_hash for n in halves})
        gone = {n for n, said in enumerate(sent) if said.content_hash in deleted}
        return Match(session, alignment, stored, gone - alignment.found.keys(), halves)

    def _ending(self, session: str, limit: int) -> list[MessageRef]:
        """Leaves out other questions that are being answered, since this is no edit of those."""
        stored = refs.ending(self._db, self._user, session, limit)
        return [r for r in stored if r.id not in self._waiting or r.content_hash in self._hashes]

    def _interrupted(self, session: str, stored: Sequence[MessageRef]) -> set[int]:
        """A client keeps as much of an interrupted reply as reached it."""
        halves = refs.interrupted_texts(self._db, self._user, session)
        whole = {ref.content_hash for ref in stored}
        return {
            n
            for n, said in enumerate(self._sent)
            if said.role == "assistant" and said.content_hash not in whole and not said.calls_tools
            if any(half.lstrip().startswith(self._turns[n].text.strip()) for half in halves)
        }

    def _unwrapped(self, stored: Sequence[MessageRef]) -> list[Said]:
        """Some clients wrap their newest message in a date or documents, and later resend it bare.

        Such a message gets the hash of the stored one that holds its text and had the same reply.
        """
        sent, held = list(self._sent), {ref.content_hash for ref in stored}
        by_reply: dict[int, list[MessageRef]] = defaultdict(list)
        for ref, following in itertools.pairwise(stored):
            if ref.role == "user" and ref.content_hash not in self._hashes:
                by_reply[following.content_hash].append(ref)
        replies = {
            n: sent[n + 1].content_hash
            for n, said in enumerate(sent[:-1])
            if said.role == "user" and said.content_hash not in held
        }
        wanted = [ref for reply in set(replies.values()) for ref in by_reply[reply]]
        texts = {id: m.text for id, m in refs.messages_of(self._db, wanted).items()}
        for n, reply in replies.items():
            text, candidates = self._turns[n].text.strip(), by_reply[reply]
            tried = candidates[:_WRAPPINGS_TRIED] + candidates[-_WRAPPINGS_TRIED:]
            if wrapped := next((ref for ref in tried if text in texts[ref.id]), None):
                candidates.remove(wrapped)
                sent[n] = sent[n]._replace(content_hash=wrapped.content_hash)
        return sent

    def _with_media_compared(self, match: Match) -> Match:
        """A last question that has its stored text but another picture is an edit."""
        last, (_, found, rejected) = len(self._turns) - 1, match.alignment
        ref = found.get(last)
        if not ref or refs.messages_of(self._db, [ref])[ref.id].media == self._turns[last].media:
            return match
        earlier = {n: each for n, each in found.items() if n != last}
        return match._replace(alignment=Alignment(last, earlier, [ref, *rejected]))
