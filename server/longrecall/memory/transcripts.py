"""Works out what a chat request adds to the log, and to which session."""

import hashlib
import uuid
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from longrecall.log import messages, refs, sessions, tombstones
from longrecall.log.refs import MessageRef
from longrecall.log.users import UserRow
from longrecall.memory.resending import Alignment, Said, align, continuation
from longrecall.messages import INSTRUCTING_ROLES, Message

# With no session named, a shared greeting or example must not pass for an edit of another chat.
_MATCHES_TO_REGENERATE, _MATCHES_TO_EDIT = 3, 4
_OURS = {"id", "timestamp", "session", "superseded", "interrupted"}


class Addition(NamedTuple):
    session: str
    new: list[Message]
    rejected: Sequence[MessageRef]


def addition_of(
    db: Connection, owner: UserRow, session: str | None, request: Sequence[Message]
) -> Addition:
    turns = [message for message in request if message.role not in INSTRUCTING_ROLES]
    instructions = [message for message in request if message.role in INSTRUCTING_ROLES]
    sent = [Said(m.role, owner.hash(m.content_hash), bool(m.tool_calls)) for m in turns]
    content_hashes = [message.content_hash for message in instructions]
    keyed = [owner.hash(each) for each in content_hashes]
    forgotten = tombstones.deleted_contents(db, owner, keyed + [said.content_hash for said in sent])
    session = session or _continued(db, owner, turns, sent, forgotten) or f"chat-{uuid.uuid4().hex}"

    alignment, stored, passed = _aligned(db, owner, session, turns, sent, forgotten)
    new = turns[alignment.known :]
    # A user may say a thing anew as their newest turn, and a tool may answer a new call as before.
    if alignment.rejected or not alignment.known or any(each.role != "tool" for each in new):
        asked = turns[-1] if turns and turns[-1].role == "user" else None
        new = [m for m in new if m is asked or owner.hash(m.content_hash) not in passed]
    kept = stored[: len(stored) - len(alignment.rejected)]
    if instructions and not forgotten.intersection(keyed):
        before = alignment.rejected[0].sort_key if alignment.rejected else messages.END
        if content_hashes != [
            e.message.content_hash for e in messages.instructions(db, owner, session, before)
        ]:
            new = instructions + new
    last, state = kept[-1] if kept else None, sessions.state(db, owner, session)
    position = repr((session, state and state.history_version, last and last.id))
    return Addition(session, _identified(new, position), alignment.rejected)


def _aligned(
    db: Connection,
    owner: UserRow,
    session: str,
    turns: Sequence[Message],
    sent: Sequence[Said],
    forgotten: set[int],
) -> tuple[Alignment, list[MessageRef], set[int]]:
    """With the session's end, and the content_hashes that must not be stored."""
    stored = refs.ending(db, owner, session, len(sent) + 1)
    if alignment := continuation(sent, stored):
        return alignment, stored, forgotten
    stored = refs.ending(db, owner, session)
    # A client keeps as much of an interrupted reply as reached it.
    halves, whole = refs.interrupted_texts(db, owner, session), {o.content_hash for o in stored}
    passed = forgotten | {
        said.content_hash
        for message, said in zip(turns, sent, strict=True)
        if said.role == "assistant" and said.content_hash not in whole and not said.calls_tools
        if any(half.lstrip().startswith(message.text.strip()) for half in halves)
    }
    return align(sent, stored, passed), stored, passed


def _continued(
    db: Connection,
    owner: UserRow,
    turns: Sequence[Message],
    sent: Sequence[Said],
    forgotten: set[int],
) -> str | None:
    """The one session that the request extends, or else clearly goes back in."""
    found: dict[tuple[int, bool], list[str]] = {}
    answered = any(said.role == "assistant" for said in sent)
    for session in refs.sessions_with(db, owner, {said.content_hash for said in sent}):
        (known, matched, rejected), stored, _ = _aligned(db, owner, session, turns, sent, forgotten)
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
    """With ids that follow from what is said where, so two tries at once store it once."""
    digest, identified = hashlib.blake2b(position.encode(), digest_size=16), []
    for message in new:
        fields = message.model_dump(exclude_unset=True, exclude=_OURS)
        digest.update(ascii(fields).encode())
        identified.append(Message(**fields, id=digest.hexdigest()))
    return identified
