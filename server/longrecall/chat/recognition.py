"""Finds a chat request's messages in the log: in which session, and which of them were deleted."""

import itertools
import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from longrecall.chat.matches import Candidates, Match, turn_start
from longrecall.chat.reconciliation import Alignment, Said, align, continuation
from longrecall.chat.resending import restart, session_just_left
from longrecall.log import corrections, messages, refs, tombstones
from longrecall.log.refs import MessageRef
from longrecall.log.users import UserRow
from longrecall.messages import Message

_WRAPPINGS_TRIED = 8
_UNNAMED = "chat-"


class Recogniser:
    def __init__(
        self,
        db: Connection,
        user: UserRow,
        turns: Sequence[Message],
        waiting: Collection[str],
        *,
        backfill: bool,
    ) -> None:
        """`waiting` has the ids of the questions that the model is answering at this moment."""
        self._db, self._user, self._turns, self._waiting = db, user, turns, waiting
        self._backfill = backfill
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

    def named(self, session: str) -> Match:
        return self._with_media_compared(_appended_after_gap(self._in(session)))

    def unnamed(self, instructions: Sequence[Message]) -> Match:
        """Finds the request's session, or starts one. `instructions` are its system messages."""
        sessions = refs.sessions_with(self._db, self._user, self._hashes)
        matches = [match for match in map(self._in, sessions) if match.alignment.found]
        copies = {ref.id for each in matches for ref in each.alignment.found.values()}
        if all(said.role == "user" for said in self._sent):
            # A first message with another system prompt is another application's.
            matches = [each for each in matches if self._has(each.session, instructions)]
        match = Candidates(self._db, self._turns, matches).continued(backfill=self._backfill)
        if not match and (again := self._first_again(instructions)):
            # Another wording may as well open another chat, so the old one stays as it is.
            match = again if again.alignment.found else None
            copies.update(ref.id for ref in again.stored[:2])
        match = match or self._in(f"{_UNNAMED}{uuid.uuid4().hex}")
        match = match._replace(
            deleted=match.deleted | self._deleted_elsewhere(match),
            copies=copies - {ref.id for ref in match.alignment.found.values()},
        )
        return self._with_media_compared(_appended_after_gap(match))

    def restarted(self, match: Match, *, resends: bool) -> Match:
        """A lone user message may be the session's first, sent again or edited."""
        if match.alignment.found or not self._is_lone():
            return match
        alignment = restart(self._db, self._user, match.session, self._turns[0], resends=resends)
        if not alignment or any(ref.id in self._waiting for ref in alignment.rejected):
            return match
        stored = [*alignment.found.values(), *alignment.rejected]
        return match._replace(alignment=alignment, stored=stored)

    def _is_lone(self) -> bool:
        return [said.role for said in self._sent] == ["user"]

    def _has(self, session: str, instructions: Sequence[Message]) -> bool:
        pinned = (entry.message for entry in messages.instructions(self._db, self._user, session))
        return [m.content_hash for m in pinned] == [m.content_hash for m in instructions]

    def _first_again(self, instructions: Sequence[Message]) -> Match | None:
        """Returns the chat of a moment ago, if this repeats or corrects its first message."""
        session = session_just_left(self._db, self._user) if self._is_lone() else None
        if not (session and session.startswith(_UNNAMED) and self._has(session, instructions)):
            return None
        match = self.restarted(self._in(session), resends=True)
        return match if match.alignment.rejected else None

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
                if self._sent[-1].role == "user" and self._sent[-1].content_hash in deleted:
                    numbers.add(len(self._sent) - 1)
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
            passed = deleted | {sent[n].content_hash for n in halves}
            alignment = align(sent, stored, passed, skips=not self._backfill)
        gone = {n for n, said in enumerate(sent) if said.content_hash in deleted}
        has_gap = self._has_gap(session, alignment, gone | halves)
        return Match(session, alignment, stored, gone - alignment.found.keys(), halves, has_gap)

    def _has_gap(self, session: str, alignment: Alignment, passed: set[int]) -> bool:
        """What the session never held may be from before an erasure, which leaves no trace.

        An old branch is no gap, since it is still there. Nor are the results of a stored call.
        """
        if self._backfill or not alignment.found:
            return False
        between = range(alignment.known, turn_start(self._turns))
        numbers = itertools.dropwhile(lambda n: self._sent[n].role == "tool", between)
        if not (hashes := {self._sent[n].content_hash for n in numbers if n not in passed}):
            return False
        held = refs.contents_by_session(self._db, self._user, hashes)
        return hashes != held.get(self._user.hash(session))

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


def _appended_after_gap(match: Match) -> Match:
    """What follows a gap is in the place of no stored message, so it rejects none."""
    return (
        match._replace(alignment=match.alignment._replace(rejected=())) if match.has_gap else match
    )
