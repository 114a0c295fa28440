"""Gives each message a session, an id and a time that are the same at every import."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from longrecall import limits
from longrecall.errors import InvalidInput
from longrecall.fields import Id, checked, to_json
from longrecall.importers.conversation import Conversation, Fields, Skipped
from longrecall.importers.report import Imported
from longrecall.importers.times import read_time
from longrecall.messages import Message

_MAX_OPENING_MESSAGES = 8
_MAX_MESSAGE_BYTES = limits.BODY_BYTES - 4096


class Named(NamedTuple):
    location: str
    session: str
    message: Message
    size: int


class _Turn(NamedTuple):
    location: str
    session: str | None
    message: Message
    said: bytes


class IdAssigner:
    """Assigns sessions and ids within one file. They are stored, so the rules must not change."""

    def __init__(self, file_name: str, report: Imported) -> None:
        self._file_name = file_name
        self._report = report
        self._openings = Counter[str]()
        self._latest: dict[str, tuple[datetime | None, str]] = {}

    def assign(self, conversation: Conversation) -> Iterator[Named]:
        turns = self._checked(conversation)
        opening = _opening(turns)
        if not opening:
            return
        try:
            own = _session(conversation.session) or self._session_from(opening)
            started = _started(conversation, opening)
        except InvalidInput as error:
            for turn in itertools.chain(opening, turns):
                self._report.refuse(turn.location, f"the conversation's {error}")
            return
        for location, session, message, said in itertools.chain(opening, turns):
            session = session or own
            before, chain = self._latest.get(session, (started, ""))
            time = message.timestamp or before
            if conversation.ordered and time and before:
                time = max(time, before)
            # Equal messages of the same time differ only in what precedes them, so hash that too.
            chain = digest(session, chain if time == before else "", str(time), said)
            self._latest[session] = time, chain
            missing = {} if message.id else {"id": chain}
            timed = {"timestamp": time} if time != message.timestamp else {}
            yield Named(location, session, message.model_copy(update=missing | timed), len(said))

    def _checked(self, conversation: Conversation) -> Iterator[_Turn]:
        for location, value, _ in conversation.turns:
            try:
                turns = [_turn(location, fields) for fields in conversation.convert(value)]
            except Skipped as reason:
                self._report.skip(str(reason))
            except InvalidInput as error:
                self._report.refuse(location, error)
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


def _opening(turns: Iterator[_Turn]) -> list[_Turn]:
    """Takes the messages up to the first answer to the user."""
    opening = []
    for turn in itertools.islice(turns, _MAX_OPENING_MESSAGES):
        opening.append(turn)
        if turn.message.role == "assistant" and any(t.message.role == "user" for t in opening):
            break
    return opening


def _started(conversation: Conversation, opening: list[_Turn]) -> datetime | None:
    """Returns the earliest known time, so that untimed first messages still sort first."""
    times = [turn.message.timestamp for turn in opening]
    try:
        times.append(read_time(conversation.started))
    except InvalidInput:
        if not any(times):
            raise
    return min(filter(None, times), default=None)


def _turn(location: str, fields: Fields) -> _Turn:
    fields = dict(fields)
    id, session = _as_id(fields.pop("id", None)), _session(fields.pop("session", None))
    time = read_time(fields.pop("timestamp", None))
    if isinstance(text := fields.get("content"), str):
        # Exports hold emoji that were cut in half.
        fields["content"] = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    try:
        said = to_json(fields)
    except ValueError as error:
        raise InvalidInput(f"the message {error}.") from None
    if len(said) > _MAX_MESSAGE_BYTES:
        raise InvalidInput(f"the message is over {limits.BODY_BYTES // 2**20} MiB.")
    message = checked(Message, fields | {"id": id, "timestamp": time})
    return _Turn(location, session, message, said)


def _session(value: object) -> str | None:
    return (id := _as_id(value)) and checked(Id, id, "session")


def _as_id(value: object) -> str | None:
    """Other programs' ids may be numbers, or hold a slash."""
    if value is None or value == "":
        return None
    return str(value).replace("/", "%2F")
