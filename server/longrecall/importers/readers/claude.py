"""Claude's export."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, Field, InstanceOf

from longrecall import limits
from longrecall.fields import checked
from longrecall.importers.cleaning import clean_reply, document
from longrecall.importers.conversation import (
    OTHER_BRANCH,
    Branch,
    Cleaned,
    Conversation,
    Fields,
    branch_of,
    check_tree_size,
    path_to,
    with_text,
)
from longrecall.importers.records import Record
from longrecall.importers.report import Imported
from longrecall.importers.spool import Spool

_ROOT = "00000000-0000-4000-8000-000000000000"
_PLACEHOLDER = re.compile("```\nThis block is not supported on your current device yet.\n```\n*")
# Each block becomes a model, which takes many times the memory of its JSON.
_BOUNDED = Field(max_length=limits.TOOL_CALLS, fail_fast=True)


class _Chat(BaseModel):
    uuid: str | None = None
    name: Any = None
    created_at: Any = None
    current_leaf_message_uuid: str | None = None
    chat_messages: InstanceOf[Spool] | list[Any]


class _Block(BaseModel):
    type: Any = None
    name: Any = None
    input: Any = None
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
    shown, branch = _shown(chat)
    report.skip(OTHER_BRANCH, len(chat.chat_messages) - len(shown))
    turns = (Record(f"{record.location}, message {n + 1}", _turn_at(chat, n)) for n in shown)
    return Conversation(chat.uuid, chat.created_at, turns, _convert, title=chat.name, branch=branch)


def _turn_at(chat: _Chat, number: int) -> Any:
    turns = chat.chat_messages
    return turns[number][1] if isinstance(turns, Spool) else turns[number]


def _shown(chat: _Chat) -> tuple[list[int], Branch | None]:
    """Returns the current branch's indexes, or all if the export names no parents."""
    every = list(range(len(chat.chat_messages)))
    ids: list[str] = []
    parents: list[str | None] = []
    linked = True
    for number in every:
        if not isinstance(turn := _turn_at(chat, number), dict):
            return every, None
        parent = turn.get("parent_message_uuid")
        linked &= bool(parent or not number)
        ids.append(str(turn.get("uuid") or "")[: limits.ID_CHARACTERS])
        parents.append(None if parent in (None, _ROOT) else str(parent)[: limits.ID_CHARACTERS])
    if not (ids and all(ids)):
        return every, None
    leaf = chat.current_leaf_message_uuid or ids[-1]
    if not (linked and (path := path_to(leaf, dict(zip(ids, parents, strict=True))))):
        return every, branch_of(ids, ids)
    numbers = dict(zip(ids, every, strict=True))
    return [numbers[id] for id in path], branch_of(path, ids)


def _convert(value: Any) -> list[Fields | Cleaned]:
    turn = checked(_Turn, value)
    # Blocks of reasoning and tool use have no `text`, but the turn's own holds traces of them.
    blocks = turn.content or [_Block(text=turn.text)]
    attached = [
        document(each.file_name or "pasted text", each.extracted_content)
        for each in turn.attachments or ()
        if each.extracted_content
    ]
    plain = text = "\n\n".join(filter(None, [*(block.text for block in blocks), *attached]))
    role = "user" if turn.sender == "human" else turn.sender
    if role == "assistant":
        text = "\n\n".join(filter(None, [*map(_seen, blocks), *attached]))
    message = {"id": turn.uuid, "role": role, "content": plain, "timestamp": turn.created_at}
    return with_text(message, text)


def _seen(block: _Block) -> str:
    """Returns what the user read of a block: its text, or the artifact that it writes."""
    match block.name, block.input:
        case "artifacts", ({"content": str(text)} | {"new_str": str(text)}) as artifact:
            return document(artifact.get("title"), text)
        case "create_file", {"file_text": str(text), "path": str(path)}:
            return document(path.rpartition("/")[2], text)
    return "" if block.type == "thinking" else clean_reply(_PLACEHOLDER.sub("", block.text or ""))


def about_index(index: Fields) -> str:
    """Explains the first file of an export. Its links are private, so none is shown."""
    listed = index["data_files"] if isinstance(index["data_files"], list) else []
    names = [str(each.get("filename")) for each in listed if isinstance(each, dict)]
    zips = [name for name in names if re.fullmatch(r"conversations[\w.-]{0,60}", name)]
    return (
        "this is the index of a Claude export, and holds no chats. Download the zips that its "
        f'"data_files" link to, and import {", ".join(zips[:5]) or "those"}.'
    )
