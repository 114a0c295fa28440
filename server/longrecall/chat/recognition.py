"""Finds a chat request's messages in the log: in which session, and which of them were deleted."""

import itertools
import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from longrecall.chat.reconciliation import Alignment, Said, align, continuation
from longrecall.chat.resending import restart
from longrecall.chat.rewording import is_distinctive, rewrites
from longrecall.log import corrections, refs, tombstones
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
    copies: Collection[str] = ()
    """The ids under which other sessions hold messages of the request."""

    @property
    def shared(self) -> list[int]:
        """The numbers of the messages that it holds, and of deleted ones among or beside them."""
        found = self.alignment.found
        start, end = min(found, default=0), self.alignment.known
        while start - 1 in self.deleted:
            start -= 1
        while end in self.deleted:
            end += 1
        return [n for n in range(start, end) if n in found or n in self.deleted]


class Recogniser:
    def __init__(
        self, db: Connection, user: UserRow, turns: Sequence[Message], waiting: Collection[str]
    ) -> None:
        """`waiting` has the ids of the questions that the model is answering at this moment."""
        self._db, self._user, self._turns, self._waiting = db, user, turns, waiting
        self._sent = [Said(m.role, user.hash(m.content_hash), bool(m.tool_calls)) for m in turns]
        self._hashes = {said.content_hash for said in self._sent}
        self._deleted = tombstones.sessions_by_content(db, user, self._hashes)
        self._old_wordings = (
            corrections.old_wordings(db, user, self._hashes) if self._deleted else {}
        )

    def corrected(self, match: Match) -> dict[int, Message]:
        """Returns the stored message for each that the request has in its old wording."""
        found = match.alignment.found.items()
        outdated = {n: ref for n, ref in found if ref.sort_key.sequence in self._old_wordings}
        stored = refs.messages_of(self._db, outdated.values())
        return {n: stored[ref.id] for n, ref in outdated.items()}

    def match(self, session: str | None, *, backfill: bool) -> Match:
        if session:
            return self._with_media_compared(self._in(session))
        sessions = refs.sessions_with(self._db, self._user, self._hashes)
        candidates = [match for match in map(self._in, sessions) if match.alignment.found]
        match = self._continued(candidates, backfill) or self._in(f"chat-{uuid.uuid4().hex}")
        others = (each for each in candidates if each is not match)
        match = match._replace(
            deleted=match.deleted | self._deleted_elsewhere(match),
            copies={ref.id for each in others for ref in each.alignment.found.values()},
        )
        return self._with_media_compared(match)

    def restarted(self, match: Match, *, resends: bool) -> Match:
        """A lone user message may be the session's first, sent again or edited."""
        if match.alignment.found or [said.role for said in self._sent] != ["user"]:
            return match
        alignment = restart(self._db, self._user, match.session, self._turns[0], resends=resends)
        if not alignment or any(ref.id in self._waiting for ref in alignment.rejected):
            return match
        stored = [*alignment.found.values(), *alignment.rejected]
        return match._replace(alignment=alignment, stored=stored)

    def _continued(self, candidates: Sequence[Match], backfill: bool) -> Match | None:
        """Returns the session that the request extends, or clearly edits."""
        fitting: dict[tuple[int, ...], list[Match]] = {}
        for match in candidates:
            # What is backfilled may be example turns, however distinctive they are.
            if self._fits(match) or (not backfill and self._is_early_edit(match, candidates)):
                fitting.setdefault(self._rank(match), []).append(match)
        best = fitting[max(fitting)] if fitting else []
        if len(best) == 1:
            return best[0]
        # Sessions that hold nothing but the request's messages are interchangeable.
        return next((each for each in best if len(each.alignment.found) == len(each.stored)), None)

    def _fits(self, match: Match) -> bool:
        known, _, rejected = match.alignment
        if rejected:
            least = _MATCHES_TO_REGENERATE if known == len(self._sent) else _MATCHES_TO_EDIT
        elif any(said.role == "assistant" for said in self._sent):
            least = min(2, len(match.stored))
        else:
            # A first message is a retry only of a session that holds nothing else.
            least = len(match.stored)
        return len(match.shared) >= least

    def _rank(self, match: Match) -> tuple[int, ...]:
        """The session with the latest reply is the chat's own, even if it lacks the start."""
        shared, (_, found, rejected) = match.shared, match.alignment
        latest = max((n for n in shared if self._sent[n].role == "assistant"), default=-1)
        return latest, len(shared), not rejected, len(found)

    def _is_early_edit(self, match: Match, candidates: Sequence[Match]) -> bool:
        """Whether it rewrites what follows a distinctive start, which no other session has."""
        shared, (_, found, rejected) = match.shared, match.alignment
        if len(shared) < 2 or not rejected or shared[-1] + 2 != len(self._turns):
            return False
        new, old = self._turns[-1], refs.messages_of(self._db, rejected[:1])[rejected[0].id]
        asked = (self._turns[n].text for n in shared if self._turns[n].role == "user")
        return (
            new.role == old.role == "user"
            and any(map(is_distinctive, asked))
            and rewrites(new.text, old.text)
            and sum(found.keys() <= each.alignment.found.keys() for each in candidates) == 1
        )

    def _deleted_elsewhere(self, match: Match) -> set[int]:
        """Returns the messages that were deleted from other sessions of the same conversation.

        A session is of this conversation if it holds, or once held, a message and the reply to it
        that the request's own session does not account for.
        """
        if not self._deleted:
            return set()
        found, numbers = match.alignment.found, set[int]()
        strays = {n: said for n, said in enumerate(self._sent[:-1]) if n not in found}
        pairs = {
            (said.content_hash, strays[n + 1].content_hash)
            for n, said in strays.items()
            if n + 1 in strays and strays[n + 1].role != said.role
        }
        held = refs.contents_by_session(self._db, self._user, {*itertools.chain(*pairs)})
        for session, deleted in self._deleted.items():
            known = deleted if session is None else deleted | held.get(session, set())
            if any(map(known.issuperset, pairs)):
                numbers.update(n for n, said in strays.items() if said.content_hash in deleted)
        return numbers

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
        stored = map(self._as_sent, refs.ending(self._db, self._user, session, limit))
        return [r for r in stored if r.id not in self._waiting or r.content_hash in self._hashes]

    def _as_sent(self, ref: MessageRef) -> MessageRef:
        """A client knows nothing of a correction, so its old wording stands for the message."""
        old = self._old_wordings.get(ref.sort_key.sequence)
        return ref._replace(content_hash=old) if old else ref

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
