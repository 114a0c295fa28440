"""Works out what a chat request adds to the log, and to which session."""

import hashlib
import uuid
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from longrecall.chat.reconciliation import Alignment, Said, align, continuation
from longrecall.log import messages, refs, sessions, tombstones
from longrecall.log.refs import MessageRef
from longrecall.log.users import UserRow
from longrecall.messages import INSTRUCTING_ROLES, Message

# With no session named, a shared greeting or example must not pass for an edit of another chat.
_MATCHES_TO_REGENERATE, _MATCHES_TO_EDIT = 3, 4
_OURS = {"id", "timestamp", "session", "superseded", "interrupted"}


class Addition(NamedTuple):
    session: str
    new: list[Message]
    rejected: Sequence[MessageRef]


def addition_of(
    db: Connection, user: UserRow, session: str | None, request: Sequence[Message]
) -> Addition:
    turns = [message for message in request if message.role not in INSTRUCTING_ROLES]
    instructions = [message for message in request if message.role in INSTRUCTING_ROLES]
    sent = [Said(m.role, user.hash(m.content_hash), bool(m.tool_calls)) for m in turns]
    content_hashes = [message.content_hash for message in instructions]
    keyed = [user.hash(each) for each in content_hashes]
    deleted = tombstones.deleted_contents(db, user, keyed + [said.content_hash for said in sent])
    session = session or _continued(db, user, turns, sent, deleted) or f"chat-{uuid.uuid4().hex}"

    alignment, stored, passed = _aligned(db, user, session, turns, sent, deleted)
    new = turns[alignment.known :]
    # A user may say a thing anew as their newest turn, and a tool may answer a new call as before.
    if alignment.rejected or not alignment.known or any(each.role != "tool" for each in new):
        asked = turns[-1] if turns and turns[-1].role == "user" else None
        new = [m for m in new if m is asked or user.hash(m.content_hash) not in passed]
    kept = stored[: len(stored) - len(alignment.rejected)]
    if instructions and not deleted.intersection(keyed):
        before = alignment.rejected[0].sort_key if alignment.rejected else messages.END
        if content_hashes != [
            e.message.content_hash for e in messages.instructions(db, user, session, before)
        ]:
            new = instructions + new
    last, state = kept[-1] if kept else None, sessions.state(db, user, session)
    position = repr((session, state and state.history_version, last and last.id))
    return Addition(session, _identified(new, position), alignment.rejected)


def _aligned(
    db: Connection,
    user: UserRow,
    session: str,
    turns: Sequence[Message],
    sent: Sequence[Said],
    deleted: set[int],
) -> tuple[Alignment, list[MessageRef], set[int]]:
    """Also returns the end of the session, and the content hashes that must not be stored."""
    stored = refs.ending(db, user, session, len(sent) + 1)
    if alignment := continuation(sent, stored):
        return alignment, stored, deleted
    stored = refs.ending(db, user, session)
    # A client keeps as much of an interrupted reply as reached it.
    halves, whole = refs.interrupted_texts(db, user, session), {o.content_hash for o in stored}
    passed = deleted | {
        said.content_hash
        for message, said in zip(turns, sent, strict=True)
        if said.role == "assistant" and said.content_hash not in whole and not said.calls_tools
        if any(half.lstrip().startswith(message.text.strip()) for half in halves)
    }
    return align(sent, stored, passed), stored, passed


def _continued(
    db: Connection,
    user: UserRow,
    turns: Sequence[Message],
    sent: Sequence[Said],
    deleted: set[int],
) -> str | None:
    """Returns the one session that the request extends, or clearly edits."""
    found: dict[tuple[int, bool], list[str]] = {}
    answered = any(said.role == "assistant" for said in sent)
    for session in refs.sessions_with(db, user, {said.content_hash for said in sent}):
        (known, matched, rejected), stored, _ = _aligned(db, user, session, turns, sent, deleted)
        if rejected:
            least = _MATCHES_TO_REGENERATE if known == len(sent) else _MATCHES_TO_EDIT
        else:
            # A first message is a retry only of a session that holds nothing else.
            least = min(2, len(stored)) if answered else len(stored)
        if matched >= max(least, 1):
            found.setdefault((matched, not rejected), []).append(session)
    best = found[max(found)] if found else []
    return best[0] if len(best) == 1 else None


def _identified(new: Sequence[Message], position: str) -> list[Message]:
    """Gives each an id from its content and position, so that a retry stores it only once."""
    digest, identified = hashlib.blake2b(position.encode(), digest_size=16), []
    for message in new:
        fields = message.model_dump(exclude_unset=True, exclude=_OURS)
        digest.update(ascii(fields).encode())
        identified.append(Message(**fields, id=digest.hexdigest()))
    return identified
