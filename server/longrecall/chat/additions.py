"""Works out what a chat request adds to the log: its newest turn, or an old branch again."""

import hashlib
import itertools
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from longrecall.chat.matches import Match, rewrites_rejected, turn_start
from longrecall.chat.recognition import Recogniser
from longrecall.fields import moment_at
from longrecall.log import messages, sessions, tombstones
from longrecall.log.refs import MessageRef
from longrecall.log.users import UserRow
from longrecall.messages import INSTRUCTING_ROLES, OWN_FIELDS, Message, SortKey

Habit = Literal["resends", "sends only what is new", "unknown"]
"""What is known of how a client sends its history."""
_STORED = {"metadata", "longrecall_format"}


class Addition(NamedTuple):
    session: str
    new: list[Message]
    rejected: Sequence[MessageRef]
    """The end of the session, which the request edits or asks to have regenerated."""
    hides_to: SortKey
    """Up to here, the rejected messages are also to be hidden from search."""
    withheld: bool
    """Whether it regenerates the answer to a deleted question, so that nothing may be stored."""
    sent: list[tuple[SortKey, Message]]
    """The request's turns that were not deleted. Each has an id, even if it is not stored."""
    unstored: set[str]
    """The ids of those that the log neither holds nor gets."""
    before: SortKey | None
    """Where the stored messages end that precede the request's, or None if none does."""
    prefill: str
    """The start of the reply, if the request gives it."""
    copies: Collection[str]
    """The ids under which other sessions hold messages of the request, or its rejected start."""
    resent: bool
    """Whether the request holds the session from its first message, with a whole reply."""
    corrected: bool
    """Whether `sent` has a corrected message in place of the request's old wording."""


def addition_of(
    db: Connection,
    user: UserRow,
    session: str | None,
    request: Sequence[Message],
    *,
    backfill: bool,
    waiting: Collection[str],
    habit: Habit,
) -> Addition:
    turns = [message for message in request if message.role not in INSTRUCTING_ROLES]
    prefilled = bool(turns) and turns[-1].role == "assistant" and not turns[-1].tool_calls
    said = turns[:-1] if prefilled else turns
    given = [message for message in request if message.role in INSTRUCTING_ROLES]
    recogniser = Recogniser(db, user, said, waiting, backfill=backfill)
    match = recogniser.named(session) if session else recogniser.unnamed(given)
    if session and habit != "sends only what is new":
        match = recogniser.restarted(match, resends=habit == "resends")
    known, found, rejected = match.alignment
    deleted = match.deleted - _said_anew(said, known)

    first = known if backfill or (found and not match.has_gap) else turn_start(said)
    ahead = range(min(found) if found and backfill else 0)
    passed = deleted | match.interrupted
    numbers = [n for n in (*ahead, *range(first, len(said))) if n not in passed]
    new = [_to_store(said[n], found[min(found)] if n in ahead else None) for n in numbers]
    instructions = _changed_instructions(db, user, match, given)
    kept = match.stored[: len(match.stored) - len(rejected)]
    state = sessions.state(db, user, match.session)
    position = match.session, state and state.history_version, kept[-1].id if kept else None
    stored = _identified(instructions + new, repr(position))

    added = (message.id for message in stored if message.role not in INSTRUCTING_ROLES)
    ids = dict(zip(numbers, added, strict=True)) | {n: ref.id for n, ref in found.items()}
    corrected = recogniser.corrected(match)
    turns = [corrected.get(n, message) for n, message in enumerate(turns)]
    sent, sort_key = [], rejected[0].sort_key if rejected else messages.END
    for n in reversed(range(len(turns))):
        sort_key = found[n].sort_key if n in found else sort_key
        if n not in deleted:
            sent.append((sort_key, turns[n].model_copy(update={"id": ids.get(n, f"/{n}")})))
    follows = 0 in found or not turn_start(said)
    return Addition(
        session=match.session,
        new=stored,
        rejected=rejected,
        hides_to=_hides_to(db, match, said, habit),
        withheld=habit != "sends only what is new" and _regenerates_deleted(match, said),
        sent=sent[::-1],
        unstored={f"/{n}" for n in range(len(turns)) if n not in ids},
        before=sort_key if follows else None,
        prefill=turns[-1].raw_text if prefilled else "",
        copies=match.copies,
        resent=0 in found and found[0] == match.stored[0] and turn_start(said) > 0,
        corrected=bool(corrected),
    )


def _said_anew(said: Sequence[Message], known: int) -> set[int]:
    """A user may say a deleted thing as their newest turn, and a tool may answer as before."""
    if all(message.role == "tool" for message in said[known:]):
        return set(range(known, len(said)))
    return {len(said) - 1} if said and said[-1].role == "user" else set()


def _regenerates_deleted(match: Match, said: Sequence[Message]) -> bool:
    """Whether the last question stands where it was deleted, rather than being said anew.

    It does if its answer is still stored there, or if the message before it was deleted too.
    """
    last, (_, found, rejected) = len(said) - 1, match.alignment
    if last not in match.deleted or said[last].role != "user":
        return False
    if any(said[n].content_hash == said[last].content_hash for n in match.deleted - {last}):
        return False
    left = rejected[:1] if found else match.stored
    return last - 1 in match.deleted or [ref.role for ref in left] == ["assistant"]


def _changed_instructions(
    db: Connection, user: UserRow, match: Match, given: Sequence[Message]
) -> list[Message]:
    """Returns the request's system and developer messages, if they are to be stored."""
    if not given:
        return []
    hashes, rejected = [message.content_hash for message in given], match.alignment.rejected
    before = rejected[0].sort_key if rejected else messages.END
    pinned = messages.instructions(db, user, match.session, before)
    if hashes == [entry.message.content_hash for entry in pinned]:
        return []
    deleted = tombstones.sessions_by_content(db, user, [user.hash(each) for each in hashes])
    return [] if deleted.keys() & {user.hash(match.session), None} else list(map(_to_store, given))


def _hides_to(db: Connection, match: Match, said: Sequence[Message], habit: Habit) -> SortKey:
    """Only the first rejected turn can have been replaced. Nothing replaces the later ones."""
    known, found, rejected = match.alignment
    if not rejected:
        return messages.START
    # With nothing found, it may as well be the next question of a client that sends no history.
    if rejected[0].role == "user" and not (
        (found or habit == "resends")
        and known < len(said)
        and rewrites_rejected(db, said, known, match)
    ):
        return messages.START
    answer = itertools.takewhile(lambda ref: ref.role != "user", rejected[1:])
    return [rejected[0], *answer][-1].sort_key


def _to_store(message: Message, ahead_of: MessageRef | None = None) -> Message:
    fields = message.model_dump(exclude_unset=True, exclude=OWN_FIELDS - _STORED)
    if ahead_of:
        fields["timestamp"] = moment_at(ahead_of.sort_key.time - 1)
    return Message(**fields)


def _identified(new: Sequence[Message], position: str) -> list[Message]:
    """Gives each an id from its content and position, so that a retry stores it only once."""
    digest, identified = hashlib.blake2b(position.encode(), digest_size=16), []
    for message in new:
        digest.update(ascii(message.model_dump(exclude_unset=True)).encode())
        identified.append(message.model_copy(update={"id": digest.hexdigest()}))
    return identified
