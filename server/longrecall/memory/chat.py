"""A turn of chat: store what is new, recall a prompt, and store the model's reply."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sqlalchemy import Connection

from longrecall.context.shown import Shown
from longrecall.errors import Conflict, InvalidInput
from longrecall.fields import checked
from longrecall.log import Log, messages, sessions, tombstones, users
from longrecall.log.users import UserRow
from longrecall.memory.llm import Llm
from longrecall.memory.pace import Pace
from longrecall.memory.recaller import Assembled, Recaller, Terms
from longrecall.memory.transcripts import Addition, addition_of
from longrecall.memory.writer import Writer
from longrecall.messages import INSTRUCTING_ROLES, ChatMessage, Message
from longrecall.requests import CompletionRequest, RecallRequest
from longrecall.results import Recall
from longrecall.tokens import count_tokens

_DEFINITIONS = ("tools", "functions")


@dataclass(frozen=True)
class Turn:
    """A question that is stored, and the request that asks the model."""

    owner: UserRow
    addition: Addition
    assembled: Assembled
    body: dict[str, Any]

    @property
    def recall(self) -> Recall:
        return self.assembled.recall


class Chat:
    def __init__(
        self,
        log: Log,
        llm: Llm,
        writer: Writer,
        recaller: Recaller,
        pace: Pace,
        owner: Callable[[str], UserRow],
    ) -> None:
        self._log = log
        self._llm = llm
        self._writer = writer
        self._recaller = recaller
        self._pace = pace
        self._owner = owner

    def begin(self, user: str, session: str | None, request: CompletionRequest) -> Turn:
        """With no session, it is the one that the request extends, or a new one."""
        self._llm.check()
        owner, passed_on = self._owner(user), request.model_extra or {}
        options = request.longrecall.given() if request.longrecall else {}
        session = session or options.get("session")
        with self._pace.urgent(), self._log.read() as db:
            try:
                addition = addition_of(db, owner, session, request.messages)
            except ValueError as error:
                raise InvalidInput(f"messages: one {error}. Nothing was stored.") from None
        lookup = checked(RecallRequest, options | {"session": addition.session}, "longrecall")
        terms = Terms(
            reserved=sum(_tokens_of(passed_on.get(name)) for name in _DEFINITIONS),
            instructions=[each for each in request.messages if each.role in INSTRUCTING_ROLES],
        )
        rejected = [ref.id for ref in addition.rejected]
        if addition.new:
            replaces = rejected[0] if rejected else None
            self._writer.add(owner, addition.session, addition.new, replaces=replaces, restore=True)
            owner, addition = self._owner(user), addition._replace(rejected=())
        elif rejected:
            # The answer to regenerate stays until there is another.
            terms = replace(terms, before=addition.rejected[0].sort_key, rejected=rejected)
        with self._pace.urgent():
            assembled = self._recaller.recall(owner, lookup, terms)
        if not assembled.recall.recent:
            raise InvalidInput("messages: there is nothing to answer. Add a user message.")
        prompt = _as_sent(assembled, request.messages)
        return Turn(owner, addition, assembled, passed_on | {"messages": prompt})

    def finish(self, turn: Turn, reply: Message) -> str | None:
        """The reply's id, or None if it may repeat something that was deleted meanwhile."""
        with suppress(Conflict):
            return self._store(turn, reply)
        # The client has it, and will send it again as history.
        with self._log.write(turn.owner.id) as db:
            if user := users.numbered(db, turn.owner.number):
                said = user.hash(reply.content_hash)
                tombstones.add(db, user, [(said, said, user.hash(turn.addition.session))])
        return None

    def _store(self, turn: Turn, reply: Message) -> str:
        owner, (session, _, rejected), recall = turn.owner, turn.addition, turn.recall
        asked, outdated = recall.recent[-1], [ref.id for ref in rejected]
        with self._log.read() as db:
            rows = messages.rows_by_id(db, owner, [asked, *outdated])
        fields: dict[str, object] = {}
        replaces = next((id for id in outdated if id in rows), None)
        if asked in rows and rows[asked].superseded:
            fields["superseded"], replaces = True, None
        batch, intact = [reply.model_copy(update=fields)], partial(_is_intact, turn)
        return self._writer.add(owner, session, batch, replaces=replaces, only_if=intact).ids[0]


def _is_intact(turn: Turn, db: Connection, owner: UserRow) -> bool:
    """Whether all that the model was shown still exists."""
    if owner.number != turn.owner.number:
        return False
    recall = turn.recall
    pinned = [id for each in turn.assembled.prompt.pinned for id in each.ids]
    shown = {*pinned, *recall.recent, *(hit.id for hit in recall.recalled)}
    if shown - messages.rows_by_id(db, owner, list(shown)).keys():
        return False
    # A summary rests on too many messages to name, so any change to their session counts.
    state = sessions.state(db, owner, turn.addition.session)
    return state is not None and (
        not recall.summary or state.history_version == turn.assembled.history_version
    )


def _tokens_of(definitions: object) -> int:
    return count_tokens(json.dumps(definitions, ensure_ascii=False)) if definitions else 0


def _as_sent(assembled: Assembled, sent: Sequence[Message]) -> list[ChatMessage]:
    """The prompt, with a provider's own fields given back to the messages of the newest turn."""
    prompt = list(assembled.recall.messages)
    newest = sum(len(exchange.messages) for exchange in assembled.prompt.newest)
    turns = [message for message in sent if message.role not in INSTRUCTING_ROLES]
    shown = assembled.prompt.turns
    for back in range(1, min(newest, len(turns)) + 1):
        if _is_copy(shown[-back], turns[-back]):
            prompt[-back] = _with_fields_of(turns[-back], prompt[-back])
    return prompt


def _is_copy(shown: Shown, message: Message) -> bool:
    if shown.cut or len(shown.ids) > 1:
        return False
    return Message.model_validate(shown.chat).content_hash == message.content_hash


def _with_fields_of(message: Message, chat: ChatMessage) -> ChatMessage:
    extra = (message.model_extra or {}).items()
    own = {name: value for name, value in extra if value and name != "session"}
    if message.tool_calls:
        own["tool_calls"] = [
            (call.model_extra or {}) | valid
            for call, valid in zip(message.tool_calls, chat["tool_calls"], strict=True)
        ]
    if _kinds_of(chat["content"]) == _kinds_of(message.content) != []:
        own["content"] = message.content
    return chat | own


def _kinds_of(content: str | list[dict[str, Any]] | None) -> list[str]:
    return [part["type"] for part in content] if isinstance(content, list) else []
