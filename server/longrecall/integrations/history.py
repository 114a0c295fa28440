"""Keeps the log in step with a history that a framework holds, and sends again with every turn.

Each reply gets a mark in its metadata, which says where it and its question are stored. What is
marked but is not in the log was deleted. What has no mark is never stored, unless it is the newest
question. So an old history cannot bring back a message, even after its user was erased.
"""

import hashlib
import itertools
import uuid
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypedDict

from longrecall.integrations.blocks import Blocks
from longrecall.integrations.calls import UserMemory
from longrecall.messages import Message

MARK = "longrecall"
_DELETED = "[deleted]"


class Mark(TypedDict):
    user: str
    session: str
    key: str
    asked: list[str]
    """The keys of the user messages that the reply answers."""


class Entry(NamedTuple):
    """A message of the framework's history."""

    message: Message
    key: str = ""
    """Tells a user message from another with the same text."""
    metadata: Mapping[str, Any] | None = None
    spoken: bool = True
    """False for a user message that a program wrote, such as a summary."""


class Changes(NamedTuple):
    """What to change in the messages of one model call, by their positions."""

    block: str
    question: int | None
    """The message that the block joins, if the history holds a question."""
    deleted: set[int]
    corrected: dict[int, str]


class _Place(NamedTuple):
    mark: Mark
    key: str

    @property
    def stem(self) -> str:
        return _digest(self.mark["session"], self.key)


class History:
    def __init__(self, memory: UserMemory, session: str | None, entries: Sequence[Entry]) -> None:
        """With no session, it goes on in the one that the marks name, or begins one."""
        self._memory, self._entries = memory, entries
        self._keys = _question_keys(entries)
        self._places = _places_of(entries, self._keys, memory.user)
        self._mark = self._places[max(self._places)].mark if self._places else None
        session = session or (self._mark["session"] if self._mark else uuid.uuid4().hex)
        # Thread ids often hold a slash, which a session's id cannot.
        self._session = session.replace("/", "%2F")
        self._question = self._newest_question()
        self._opens = bool(self._question) and not any(
            entry.message.role == "assistant" for entry in entries[self._question[-1] :]
        )
        self._recalled_messages = False

    async def before_model(self, blocks: Blocks) -> Changes:
        log = await self._catch_up({place.mark["session"] for place in self._places.values()})
        stored = {at: log[place.stem] for at, place in self._places.items() if place.stem in log}
        shown = sum(self._places[at].mark["session"] == self._session for at in stored)
        texts = [self._entries[at].message.text for at in self._question]
        query = "\n".join(texts) if texts else None
        recall = await blocks.recall(self._memory, self._session, query, shown, opens=self._opens)
        self._recalled_messages = bool(log or recall.recalled) or any(
            fact.sources for fact in recall.facts
        )

        # The turn under way stays whole, even if one of its tools has just deleted it.
        start = min(self._question, default=0)
        earlier = {at: place for at, place in self._places.items() if at < start}
        # A tool call and its results go together, since no model takes one without the other.
        groups = {at: p.key if self._is_users(at) else p.mark["key"] for at, p in earlier.items()}
        gone = {group for at, group in groups.items() if at not in stored}
        deleted = {at for at, group in groups.items() if group in gone}
        blanked = dict.fromkeys(_needed_questions(self._entries, deleted), _DELETED)
        corrected = {at: message.text for at, message in stored.items() if _was_corrected(message)}
        question = min(self._question, default=None)
        return Changes(recall.context, question, deleted - blanked.keys(), corrected | blanked)

    @cached_property
    def reply_metadata(self) -> dict[str, Mark]:
        """The mark for the reply to this model call, if that reply is to be stored."""
        key, asked = uuid.uuid4().hex, [self._keys[at] for at in self._question]
        if self._opens:
            return {MARK: Mark(user=self._memory.user, session=self._session, key=key, asked=asked)}
        # A summary may have taken the question's place.
        if self._mark and (not asked or self._question[-1] in self._places):
            return {MARK: self._mark | {"key": key}}
        return {}

    async def after_model(self) -> dict[str, Mark]:
        """Stores the question now that it has a reply, and returns the metadata for that reply."""
        if self._opens and not await self._was_erased():
            mark = self.reply_metadata[MARK]
            messages = [self._with_id(at, _Place(mark, self._keys[at])) for at in self._question]
            # It waits for the question's facts, so that the next conversation has them.
            await self._memory.call(self._memory.verbs.add, self._session, messages, wait=True)
        return self.reply_metadata

    async def after_run(self) -> None:
        if self._mark:
            await self._catch_up({self._mark["session"]})

    async def _catch_up(self, sessions: set[str]) -> dict[str, Message]:
        """Stores the newest replies and tool results. Returns what the log holds, by id stem."""
        log = await self._read(sessions)
        end = max((at for at, place in self._places.items() if place.stem in log), default=-1)
        new = [
            (at, place)
            for at, place in sorted(self._places.items())
            if at > end
            and not self._is_users(at)
            and any(_Place(place.mark, key).stem in log for key in place.mark["asked"])
        ]
        for session, batch in itertools.groupby(new, lambda each: each[1].mark["session"]):
            messages = [self._with_id(*each) for each in batch]
            added = await self._memory.call(self._memory.verbs.add, session, messages)
            log |= await self._read({session}) if added.deleted else _by_stem(messages)
        return log

    async def _read(self, sessions: set[str]) -> dict[str, Message]:
        """Reads no further back than the history goes, which the framework may have trimmed."""
        oldest = {p.mark["session"]: p.stem for _, p in sorted(self._places.items(), reverse=True)}
        return _by_stem([m for s in sessions for m in await self._memory.messages(s, oldest[s])])

    async def _was_erased(self) -> bool:
        """Whether the user was erased while the model wrote a reply that may quote their past."""
        if not self._recalled_messages:
            return False
        return not (await self._memory.call(self._memory.verbs.sessions, limit=1)).sessions

    def _newest_question(self) -> list[int]:
        """Returns the positions of what the user said last, with no reply in between."""
        question: list[int] = []
        for at, entry in reversed(list(enumerate(self._entries))):
            if question and not self._is_users(at):
                break
            if self._is_users(at) and (entry.spoken or at in self._places):
                question.append(at)
        return question[::-1]

    def _is_users(self, at: int) -> bool:
        return at in self._keys

    def _with_id(self, at: int, place: _Place) -> Message:
        """The id ends in a hash of the text, by which a later correction is noticed."""
        message = self._entries[at].message
        return message.model_copy(update={"id": f"{place.stem}.{_digest(message.raw_text)}"})


def _places_of(entries: Sequence[Entry], keys: dict[int, str], user: str) -> dict[int, _Place]:
    """Returns where each marked reply, its question and its tool results belong, by position."""
    places: dict[int, _Place] = {}
    questions: dict[str, list[int]] = {}
    calls: dict[str | None, Mark | None] = {}
    for at, entry in enumerate(entries):
        message, mark = entry.message, (entry.metadata or {}).get(MARK)
        if message.role == "user":
            questions.setdefault(keys[at], []).append(at)
        elif message.role == "assistant":
            mark = mark if mark and mark["user"] == user else None
            calls |= {call.id: mark for call in message.tool_calls or ()}
            if mark:
                places[at] = _Place(mark, mark["key"])
                for key in mark["asked"]:
                    places |= dict.fromkeys(questions.pop(key, ()), _Place(mark, key))
        elif mark := calls.get(message.tool_call_id):
            places[at] = _Place(mark, f"{mark['key']} {message.tool_call_id}")
    return places


def _question_keys(entries: Sequence[Entry]) -> dict[int, str]:
    """A question that was sent again after a failed run has the key of its first try."""
    keys: dict[int, str] = {}
    for at, (message, key, *_) in enumerate(entries):
        if message.role == "user":
            repeats = at - 1 in keys and entries[at - 1].message == message
            keys[at] = keys[at - 1] if repeats else _digest(key, message.raw_text)
    return keys


def _needed_questions(entries: Sequence[Entry], deleted: set[int]) -> Iterator[int]:
    """Yields the deleted questions without which a reply would come first, or follow a reply.

    Bedrock and Gemini refuse such a conversation.
    """
    question, prompted = None, False
    for at, (message, *_) in enumerate(entries):
        if at in deleted:
            question = at if message.role == "user" else question
        elif message.role != "system":
            if message.role == "assistant" and not prompted and question is not None:
                yield question
            question, prompted = None, message.role != "assistant"


def _by_stem(messages: Sequence[Message]) -> dict[str, Message]:
    return {str(message.id).partition(".")[0]: message for message in messages}


def _was_corrected(stored: Message) -> bool:
    return not str(stored.id).endswith(_digest(stored.raw_text))


def _digest(*texts: str) -> str:
    return hashlib.blake2b("\0".join(texts).encode(errors="replace"), digest_size=12).hexdigest()
