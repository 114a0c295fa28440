"""A turn of chat: store what is new, recall a prompt, and store the model's reply."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sqlalchemy import Connection

from longrecall.chat.additions import Addition, addition_of
from longrecall.errors import Conflict, InvalidInput
from longrecall.fields import checked
from longrecall.log import Log, messages, sessions, tombstones, users
from longrecall.log.users import UserRow
from longrecall.messages import INSTRUCTING_ROLES, ChatMessage, Message
from longrecall.prompt.message import PromptMessage
from longrecall.recall import RecallContext, Recalled, Recaller
from longrecall.requests import CompletionRequest, RecallRequest
from longrecall.results import Recall, Reply
from longrecall.text.tokens import count_tokens
from longrecall.write import Writer

_DEFINITIONS = ("tools", "functions")


@dataclass(frozen=True)
class Turn:
    """A question that is stored, and the request that asks the model."""

    user: UserRow
    addition: Addition
    recalled: Recalled
    body: dict[str, Any]

    @property
    def recall(self) -> Recall:
        return self.recalled.recall

    def reply(self, message: Message, id: str | None) -> Reply:
        recall = self.recall
        return Reply(reply=message.text, tokens=recall.tokens, id=id, recalled=recall.recalled)


@dataclass(frozen=True)
class Chat:
    _log: Log
    _writer: Writer
    _recaller: Recaller
    _user_row: Callable[[str], UserRow]

    def begin(self, user_id: str, session: str | None, request: CompletionRequest) -> Turn:
        user, passed_on = self._user_row(user_id), request.model_extra or {}
        options = request.longrecall.given() if request.longrecall else {}
        session = session or options.get("session")
        with self._log.read() as db:
            try:
                addition = addition_of(db, user, session, request.messages)
            except ValueError as error:
                raise InvalidInput(f"messages: one {error}. Nothing was stored.") from None
        lookup = checked(RecallRequest, options | {"session": addition.session}, "longrecall")
        context = RecallContext(
            reserved=sum(_tokens_of(passed_on.get(name)) for name in _DEFINITIONS),
            instructions=[each for each in request.messages if each.role in INSTRUCTING_ROLES],
        )
        rejected = [ref.id for ref in addition.rejected]
        if addition.new:
            replaces = rejected[0] if rejected else None
            self._writer.add(user, addition.session, addition.new, replaces=replaces, restore=True)
            user, addition = self._user_row(user_id), addition._replace(rejected=())
        elif rejected:
            # The answer to regenerate stays until there is another.
            context = replace(context, before=addition.rejected[0].sort_key, rejected=rejected)
        recalled = self._recaller.recall(user, lookup, context)
        if not recalled.recall.recent:
            raise InvalidInput("messages: there is nothing to answer. Add a user message.")
        prompt = _as_sent(recalled, request.messages)
        return Turn(user, addition, recalled, passed_on | {"messages": prompt})

    def finish(self, turn: Turn, reply: Message) -> str | None:
        with suppress(Conflict):
            return self._store(turn, reply)
        # The client has it, and will send it again as history.
        with self._log.write(turn.user.id) as db:
            if user := users.numbered(db, turn.user.number):
                said = user.hash(reply.content_hash)
                tombstones.add(db, user, [(said, said, user.hash(turn.addition.session))])
        return None

    def _store(self, turn: Turn, reply: Message) -> str:
        user, (session, _, rejected), recall = turn.user, turn.addition, turn.recall
        asked, outdated = recall.recent[-1], [ref.id for ref in rejected]
        with self._log.read() as db:
            rows = messages.rows_by_id(db, user, [asked, *outdated])
        fields: dict[str, object] = {}
        replaces = next((id for id in outdated if id in rows), None)
        if asked in rows and rows[asked].superseded:
            fields["superseded"], replaces = True, None
        batch, intact = [reply.model_copy(update=fields)], partial(_is_intact, turn)
        return self._writer.add(user, session, batch, replaces=replaces, only_if=intact).ids[0]


def _is_intact(turn: Turn, db: Connection, user: UserRow) -> bool:
    """Whether all that the model was shown still exists."""
    if user.number != turn.user.number:
        return False
    recall = turn.recall
    pinned = [id for each in turn.recalled.prompt.pinned for id in each.ids]
    shown = {*pinned, *recall.recent, *(hit.id for hit in recall.recalled)}
    if shown - messages.rows_by_id(db, user, list(shown)).keys():
        return False
    # A summary rests on too many messages to name, so any change to their session counts.
    state = sessions.state(db, user, turn.addition.session)
    return state is not None and (
        not recall.summary or state.history_version == turn.recalled.history_version
    )


def _tokens_of(definitions: object) -> int:
    return count_tokens(json.dumps(definitions, ensure_ascii=False)) if definitions else 0


def _as_sent(recalled: Recalled, sent: Sequence[Message]) -> list[ChatMessage]:
    """Returns the prompt, with a provider's own fields restored on the newest turn."""
    prompt = list(recalled.recall.messages)
    newest = sum(len(group.messages) for group in recalled.prompt.newest)
    turns = [message for message in sent if message.role not in INSTRUCTING_ROLES]
    shown = recalled.prompt.turns
    for back in range(1, min(newest, len(turns)) + 1):
        if _is_copy(shown[-back], turns[-back]):
            prompt[-back] = _with_fields_of(turns[-back], prompt[-back])
    return prompt


def _is_copy(shown: PromptMessage, message: Message) -> bool:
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
