"""Claude's export."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, InstanceOf

from longrecall import limits
from longrecall.fields import checked
from longrecall.importers.conversation import (
    NO_TEXT,
    OTHER_BRANCH,
    Conversation,
    Fields,
    Skipped,
    branch,
    check_tree_size,
)
from longrecall.importers.records import Record
from longrecall.importers.report import Imported
from longrecall.importers.spool import Spool

_ROOT = "00000000-0000-4000-8000-000000000000"
# Each block becomes a model, which takes many times the memory of its JSON.
_BOUNDED = Field(max_length=limits.TOOL_CALLS, fail_fast=True)


class _Chat(BaseModel):
    uuid: str | None = None
    created_at: Any = None
    current_leaf_message_uuid: str | None = None
    chat_messages: InstanceOf[Spool] | list[Any]


class _Block(BaseModel):
    text: str | None = None


class _Attachment(BaseModel):
    file_name: str | None = None
    extracted_content: str | None = None


class _Turn(BaseModel):
    uuid: str | None = None
    sender: str
    created_at: Any = None
    text: str | None = None
    content: Annotated[list[_Block], _BOUNDED] | None = None
    attachments: Annotated[list[_Attachment], _BOUNDED] | None = None


def read(record: Record, report: Imported) -> Conversation:
    chat = checked(_Chat, record.value)
    check_tree_size(chat.chat_messages)
    shown = _shown(chat)
    report.skip(OTHER_BRANCH, len(chat.chat_messages) - len(shown))
    turns = (Record(f"{record.location}, message {n + 1}", _turn_at(chat, n)) for n in shown)
    return Conversation(chat.uuid, chat.created_at, turns, _convert)


def _turn_at(chat: _Chat, number: int) -> Any:
    turns = chat.chat_messages
    return turns[number][1] if isinstance(turns, Spool) else turns[number]


def _shown(chat: _Chat) -> list[int]:
    """Returns the current branch's indexes, or all if the export names no parents."""
    every = list(range(len(chat.chat_messages)))
    ids: list[str] = []
    parents: list[str | None] = []
    for number in every:
        if not isinstance(turn := _turn_at(chat, number), dict):
            return every
        if not (parent := turn.get("parent_message_uuid")) and number:
            return every
        ids.append(str(turn.get("uuid"))[: limits.ID_CHARACTERS])
        parents.append(None if parent in (None, _ROOT) else str(parent)[: limits.ID_CHARACTERS])
    if not ids:
        return every
    path = branch(dict(zip(ids, parents, strict=True)), chat.current_leaf_message_uuid or ids[-1])
    numbers = dict(zip(ids, every, strict=True))
    return [numbers[id] for id in path] if path else every


def _convert(value: Any) -> list[Fields]:
    turn = checked(_Turn, value)
    # Blocks of reasoning and tool use have no `text`, but the turn's own holds traces of them.
    texts = [block.text for block in turn.content] if turn.content else [turn.text]
    for attachment in turn.attachments or ():
        if attachment.extracted_content:
            name = attachment.file_name or "pasted text"
            texts.append(f"[{name}]\n{attachment.extracted_content}")
    if not (text := "\n\n".join(filter(None, texts))).strip():
        raise Skipped(NO_TEXT)
    role = "user" if turn.sender == "human" else turn.sender
    return [{"id": turn.uuid, "role": role, "content": text, "timestamp": turn.created_at}]
