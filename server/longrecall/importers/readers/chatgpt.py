"""ChatGPT's export. A conversation is a tree, of which one branch is on the screen."""

import re
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, Field, InstanceOf
from pydantic_core import from_json

from longrecall import limits
from longrecall.fields import checked
from longrecall.importers.cleaning import clean_reply, document, joined, texts_of
from longrecall.importers.conversation import (
    OTHER_BRANCH,
    REASONING,
    Cleaned,
    Conversation,
    Fields,
    Skipped,
    branch_of,
    check_tree_size,
    path_to,
    with_text,
)
from longrecall.importers.records import Record
from longrecall.importers.report import Imported
from longrecall.importers.spool import Spool

# Citations and other widgets stand in the text, between characters of the private use area.
_WIDGET = re.compile("\ue200([^\ue200\ue201]*)\ue201|[\ue203\ue204\ue206]")
_LABEL = re.compile('entity\ue202\\["[^"]*", ?"([^"]*)"|(?:entity|url)\ue202([^\ue202]*)')
_WIDGET_STATE = "The latest state of the widget is:"

_NodeId = Annotated[str, Field(max_length=limits.ID_CHARACTERS)]


class _Node(BaseModel):
    parent: _NodeId | None = None
    message: dict[str, Any] | None = None


class _Tree(BaseModel):
    conversation_id: str | None = None
    id: str | None = None
    create_time: Any = None
    title: Any = None
    current_node: str | None = None
    mapping: InstanceOf[Spool] | dict[str, Any]


class _Author(BaseModel):
    role: str


class _Content(BaseModel):
    content_type: str = "text"
    parts: Annotated[list[str | dict[str, Any] | None], Field(fail_fast=True)] | None = None
    text: str | None = None


class _Turn(BaseModel):
    id: str | None = None
    author: _Author
    create_time: Any = None
    content: _Content | None = None
    channel: Any = None
    recipient: str | None = None
    metadata: dict[str, Any] | None = None


def read(record: Record, report: Imported) -> Conversation:
    tree = checked(_Tree, record.value)
    check_tree_size(tree.mapping)
    nodes = tree.mapping if isinstance(tree.mapping, Spool) else list(tree.mapping.items())
    parents: dict[str, str | None] = {}
    numbers: dict[str, int] = {}
    ids: dict[str, str] = {}
    written: dict[str, float] = {}
    for number, (id, value) in enumerate(nodes):
        node = checked(_Node, value, f"mapping.{id[:40]}")
        parents[checked(_NodeId, id, "mapping")] = node.parent
        if node.message:
            numbers[id], ids[id] = number, str(node.message.get("id") or "")[: limits.ID_CHARACTERS]
            if isinstance(time := node.message.get("create_time"), int | float):
                written[id] = time
    one_root = list(parents.values()).count(None) == 1
    leaf = tree.current_node or _newest_leaf(parents, written)
    path = path_to(leaf, parents) if one_root else None
    shown = [id for id in path or parents if id in numbers]
    report.skip(OTHER_BRANCH, len(numbers) - len(shown))
    turns = (
        Record(f"{record.location}, message {id[:40]}", nodes[numbers[id]][1]["message"])
        for id in shown
    )
    session, convert = tree.conversation_id or tree.id, partial(_convert, reports=set())
    branch = (
        branch_of([ids[id] for id in shown], ids.values()) if path and all(ids.values()) else None
    )
    return Conversation(session, tree.create_time, turns, convert, bool(path), tree.title, branch)


def _newest_leaf(parents: dict[str, str | None], written: dict[str, float]) -> str:
    inner = set(parents.values())
    leaves = [id for id in reversed(parents) if id not in inner]
    return max(leaves, key=lambda id: written.get(id, 0), default="")


def _convert(value: Any, reports: set[int]) -> list[Fields | Cleaned]:
    """`reports` has the hashes of the conversation's reports, since a widget repeats its own."""
    turn = checked(_Turn, value)
    content, role, metadata = turn.content or _Content(), turn.author.role, turn.metadata or {}
    parts = content.parts or [content.text]
    text = "\n".join(filter(None, map(_text_of, parts)))
    message = {"id": turn.id, "role": role, "content": text, "timestamp": turn.create_time}
    hidden = role == "system" or metadata.get("is_visually_hidden_from_conversation")
    if hidden or role == "tool" or turn.recipient not in (None, "all"):
        if (report := _report(text, metadata)) and hash(report) not in reports:
            reports.add(hash(report))
        elif not (report := _canvas(turn.recipient, text)):
            raise Skipped("hidden" if hidden else "ChatGPT's own tool calls and results")
        shown = clean_reply(_WIDGET.sub(_label, report))
        return with_text(message | {"role": "assistant", "content": ""}, shown)
    if content.content_type in ("thoughts", "reasoning_recap"):
        raise Skipped(REASONING)
    message["content"] = text = _WIDGET.sub(_label, text)
    if metadata.get("is_thinking_preamble_message") or turn.channel in ("analysis", "commentary"):
        return with_text(message, "")
    if role == "assistant":
        text = clean_reply(text)
    return with_text(message, text or _report("", metadata) or joined([*map(_transcript, parts)]))


def _text_of(part: str | dict[str, Any] | None) -> str | None:
    if not isinstance(part, dict):
        return part
    if part.get("content_type") == "image_asset_pointer":
        return "[image]"
    return str(part.get("text") or "")


def _label(widget: re.Match[str]) -> str:
    found = _LABEL.match(widget[1] or "")
    return (found[1] or found[2] or "") if found else ""


def _transcript(part: object) -> str:
    """A voice note without a part for its transcript may have one beside the recording."""
    match part:
        case {"metadata": {"transcription": str(text) | {"text": str(text)}}}:
            return text
        case {"audio_asset_pointer": recording}:
            return _transcript(recording)
    return ""


def _canvas(recipient: str | None, arguments: str) -> str:
    """Returns a new document, or the new passages of a changed one."""
    if recipient not in ("canmore.create_textdoc", "canmore.update_textdoc"):
        return ""
    match _parsed(arguments):
        case {"content": str(text)} as created:
            return document(created.get("name"), text)
        case {"updates": list(updates)}:
            return joined(texts_of([u.get("replacement") for u in updates if isinstance(u, dict)]))
    return ""


def _report(text: str, metadata: Fields) -> str:
    """Returns a Deep Research report, which is in the state of a widget or in a tool's message."""
    match metadata:
        case {"chatgpt_sdk": {"widget_state": state}} if state:
            pass
        case {"is_async_task_result_message": True}:
            return text
        case _:
            state = text.removeprefix(_WIDGET_STATE) if text.startswith(_WIDGET_STATE) else None
    match _parsed(state) if isinstance(state, str) else state:
        case {"report_message": {"content": {"parts": parts}}}:
            return joined(texts_of(parts))
    return ""


def _parsed(text: str) -> Any:
    """Some exports cut a tool's JSON short."""
    with suppress(ValueError, TypeError):
        return from_json(text, allow_partial="trailing-strings")
