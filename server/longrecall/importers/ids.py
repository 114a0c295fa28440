"""Gives each message a session, an id and a time that are the same at every import."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from longrecall import limits
from longrecall.errors import InvalidInput
from longrecall.fields import Id, checked, to_json
from longrecall.importers.conversation import (
    NOT_SAID,
    REASONING,
    Cleaned,
    Conversation,
    Fields,
    Skipped,
)
from longrecall.importers.report import Imported
from longrecall.importers.times import read_time
from longrecall.messages import Message

_MAX_OPENING_MESSAGES = 8
_MAX_HEAD_MESSAGES = 100
_MAX_MESSAGE_BYTES = limits.BODY_BYTES - 4096


class Named(NamedTuple):
    location: str
    session: str
    message: Message
    size: int
    may_be_copy: bool = False
    edited: bool = False
    """Whether its id is stored with another text, in a file that shows the current one."""
    replaces: str | None = None
    kept: Sequence[Message] = ()
    """The stored messages after `replaces` that are to stay current."""


class _Turn(NamedTuple):
    location: str
    session: str | None
    message: Message
    said: bytes
    in_chain: bool = True
    """Whether the ids and times of the other messages may depend on it."""
    dropped: bool = False


class IdAssigner:
    """Assigns sessions and ids within one file. They are stored, so the rules must not change."""

    def __init__(self, file_name: str, report: Imported) -> None:
        self._file_name = file_name
        self._report = report
        self._openings = Counter[str]()
        self._latest: dict[str, tuple[datetime | None, str]] = {}

    def assign(self, conversation: Conversation) -> Iterator[Named]:
        turns = self._checked(conversation)
        head = _head(turns)
        if not head:
            return
        opening = [turn for turn in head if turn.in_chain] or head
        try:
            own = _session(conversation.session) or self._session_from(opening)
            started = _started(conversation, opening)
        except InvalidInput as error:
            for turn in itertools.chain(head, turns):
                self._report.refuse(turn.location, f"the conversation's {error}")
            return
        title = _title(conversation.title)
        for turn in itertools.chain(head, turns):
            session, message = turn.session or own, turn.message
            before, chain = self._latest.get(session, (started, ""))
            time = message.timestamp or before
            if conversation.ordered and time and before:
                time = max(time, before)
            # Equal messages of the same time differ only in what precedes them, so hash that too.
            chain = digest(session, chain if time == before else "", str(time), turn.said)
            if turn.in_chain:
                self._latest[session] = time, chain
            if turn.dropped:
                self._report.skip(REASONING if message.role == "assistant" else NOT_SAID)
                continue
            update: Fields = {} if message.id else {"id": chain}
            if time != message.timestamp:
                update["timestamp"] = time
            if title and session == own:
                update["longrecall_title"], title = title, None
            message = message.model_copy(update=update) if update else message
            yield Named(turn.location, session, message, len(turn.said), conversation.copies)

    def _checked(self, conversation: Conversation) -> Iterator[_Turn]:
        for location, value, _ in conversation.turns:
            try:
                turns = [
                    _cleaned(location, each) if isinstance(each, Cleaned) else _turn(location, each)
                    for each in conversation.convert(value)
                ]
            except Skipped as reason:
                self._report.skip(str(reason))
            except InvalidInput as error:
                self._report.refuse(location, error)
            except RecursionError:
                self._report.refuse(location, "the message is nested too deep.")
            else:
                yield from turns

    def _session_from(self, opening: list[_Turn]) -> str:
        """Names a session after its first messages, so that the name stays when it grows."""
        marks = [f"{turn.message.id} {turn.message.timestamp}" for turn in opening]
        timed = any(turn.message.timestamp for turn in opening)
        name = digest("" if timed else self._file_name, *marks, *(turn.said for turn in opening))
        self._openings[name] += 1
        return f"chat-{digest(name, str(self._openings[name]))[:12]}"


def digest(*parts: str | bytes) -> str:
    joined = b"\0".join(p.encode(errors="replace") if isinstance(p, str) else p for p in parts)
    return hashlib.blake2b(joined, digest_size=10).hexdigest()


def _head(turns: Iterator[_Turn]) -> list[_Turn]:
    """Takes the messages up to the first answer to the user."""
    head: list[_Turn] = []
    roles: list[str] = []
    for turn in itertools.islice(turns, _MAX_HEAD_MESSAGES):
        head.append(turn)
        if turn.in_chain:
            roles.append(turn.message.role)
            if len(roles) == _MAX_OPENING_MESSAGES or (
                roles[-1] == "assistant" and "user" in roles
            ):
                break
    return head


def _started(conversation: Conversation, opening: list[_Turn]) -> datetime | None:
    """Returns the earliest known time, so that untimed first messages still sort first."""
    times = [turn.message.timestamp for turn in opening]
    try:
        times.append(read_time(conversation.started))
    except InvalidInput:
        if not any(times):
            raise
    return min(filter(None, times), default=None)


def _title(value: object) -> str | None:
    return _whole(value).strip()[: limits.TITLE_CHARACTERS] if isinstance(value, str) else None


def _cleaned(location: str, cleaned: Cleaned) -> _Turn:
    if cleaned.plain is None:
        return _turn(location, cleaned.stored or {})._replace(in_chain=False)
    plain = _turn(location, cleaned.plain)
    if cleaned.stored is None:
        return plain._replace(dropped=True)
    uncleaned = {"longrecall_uncleaned": {"content": plain.message.content}}
    return plain._replace(message=_turn(location, cleaned.stored | uncleaned).message)


def _turn(location: str, fields: Fields) -> _Turn:
    fields = dict(fields)
    id, session = as_id(fields.pop("id", None)), _session(fields.pop("session", None))
    time = read_time(fields.pop("timestamp", None))
    if isinstance(text := fields.get("content"), str):
        fields["content"] = _whole(text)
    try:
        said = to_json(fields)
    except ValueError as error:
        raise InvalidInput(f"the message {error}.") from None
    if len(said) > _MAX_MESSAGE_BYTES:
        raise InvalidInput(f"the message is over {limits.BODY_BYTES // 2**20} MiB.")
    message = checked(Message, fields | {"id": id, "timestamp": time})
    return _Turn(location, session, message, said)


def _whole(text: str) -> str:
    """Exports hold emoji that were cut in half."""
    return (
        text
        if text.isascii()
        else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


def _session(value: object) -> str | None:
    return (id := as_id(value)) and checked(Id, id, "session")


def as_id(value: object) -> str | None:
    """Other programs' ids may be numbers, or hold a slash."""
    if value is None or value == "":
        return None
    return str(value).replace("/", "%2F")
