"""Works out what a chat request adds to the log, and to which session."""

import hashlib
import uuid
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from longrecall.fields import moment_at, now
from longrecall.log import erasure, messages, outlines, sessions
from longrecall.log.outlines import Outline
from longrecall.memory.resending import Alignment, Said, align, continuation
from longrecall.messages import INSTRUCTING_ROLES, Message

# With no session named, a shared greeting or example must not pass for an edit of another chat.
_MATCHES_TO_REGENERATE, _MATCHES_TO_EDIT = 3, 4
_OURS = {"id", "timestamp", "session", "superseded", "interrupted"}


class Addition(NamedTuple):
    session: str
    new: list[Message]
    rejected: Sequence[Outline]
    last: Outline | None
    """The stored message that the new ones follow."""


def addition_of(
    db: Connection, owner: int, session: str | None, request: Sequence[Message]
) -> Addition:
    turns = [message for message in request if message.role not in INSTRUCTING_ROLES]
    instructions = [message for message in request if message.role in INSTRUCTING_ROLES]
    sent = [Said(message.role, message.gist, bool(message.tool_calls)) for message in turns]
    gists = [message.gist for message in instructions]
    forgotten = erasure.forgotten_among(db, owner, [*gists, *(said.gist for said in sent)])
    session = session or _continued(db, owner, turns, sent, forgotten) or f"chat-{uuid.uuid4().hex}"

    alignment, stored, passed = _aligned(db, owner, session, turns, sent, forgotten)
    new = turns[alignment.known :]
    # A user may say a thing anew as their newest turn, and a tool may answer a new call as before.
    if alignment.rejected or not alignment.known or any(each.role != "tool" for each in new):
        new = [m for m in new if m.gist not in passed or (m is turns[-1] and m.role == "user")]
    kept = stored[: len(stored) - len(alignment.rejected)]
    if instructions and not forgotten.intersection(gists):
        before = alignment.rejected[0].place if alignment.rejected else messages.END
        if gists != [e.message.gist for e in messages.instructions(db, owner, session, before)]:
            new = instructions + new
    last, state = kept[-1] if kept else None, sessions.state(db, owner, session)
    position = repr((session, state and state.edition, last and last.id))
    return Addition(session, _identified(new, position, last), alignment.rejected, last)


def following(last: Outline | Message | None) -> dict[str, object]:
    """The fields that put a message after this one, even if its sender's clock ran ahead."""
    if isinstance(last, Message):
        return {"timestamp": last.timestamp} if last.timestamp else {}
    return {"timestamp": moment_at(last.timestamp)} if last and last.timestamp > now() else {}


def _aligned(
    db: Connection,
    owner: int,
    session: str,
    turns: Sequence[Message],
    sent: Sequence[Said],
    forgotten: set[int],
) -> tuple[Alignment, list[Outline], set[int]]:
    """With the session's end, and the gists that must not be stored."""
    stored = outlines.ending(db, owner, session, len(sent) + 1)
    if alignment := continuation(sent, stored):
        return alignment, stored, forgotten
    stored = outlines.ending(db, owner, session)
    # A client keeps as much of an interrupted reply as reached it.
    halves, whole = outlines.interrupted_texts(db, owner, session), {o.gist for o in stored}
    passed = forgotten | {
        said.gist
        for message, said in zip(turns, sent, strict=True)
        if said.role == "assistant" and said.gist not in whole and not said.calls_tools
        if any(half.lstrip().startswith(message.text.strip()) for half in halves)
    }
    return align(sent, stored, passed), stored, passed


def _continued(
    db: Connection, owner: int, turns: Sequence[Message], sent: Sequence[Said], forgotten: set[int]
) -> str | None:
    """The one session that the request extends, or else clearly goes back in."""
    found: dict[tuple[int, bool], list[str]] = {}
    answered = any(said.role == "assistant" for said in sent)
    for session in outlines.sessions_with(db, owner, {said.gist for said in sent}):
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


def _identified(new: Sequence[Message], position: str, last: Outline | None) -> list[Message]:
    """With ids that follow from what is said where, so two tries at once store it once."""
    digest, identified = hashlib.blake2b(position.encode(), digest_size=16), []
    for message in new:
        fields = message.model_dump(exclude_unset=True, exclude=_OURS)
        digest.update(ascii(fields).encode())
        identified.append(Message(**fields | following(last), id=digest.hexdigest()))
    return identified
