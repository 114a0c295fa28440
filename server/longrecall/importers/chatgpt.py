"""ChatGPT's export. A conversation is a tree, of which one branch is on the screen."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, Field, InstanceOf

from longrecall import limits
from longrecall.fields import checked
from longrecall.importers.conversation import (
    NO_TEXT,
    OTHER_BRANCH,
    REASONING,
    Conversation,
    Fields,
    Skipped,
    branch,
    check_tree_size,
)
from longrecall.importers.records import Record
from longrecall.importers.report import Imported
from longrecall.importers.spool import Spool

# Citations and other widgets stand in the text, between characters of the private use area.
_WIDGET = re.compile("\ue200([^\ue200\ue201]*)\ue201|[\ue203\ue204\ue206]")
_LABEL = re.compile('entity\ue202\\["[^"]*", ?"([^"]*)"|(?:entity|url)\ue202([^\ue202]*)')


_NodeId = Annotated[str, Field(max_length=limits.ID_CHARACTERS)]


class _Node(BaseModel):
    parent: _NodeId | None = None
    message: dict[str, Any] | None = None


class _Tree(BaseModel):
    conversation_id: str | None = None
    id: str | None = None
    create_time: Any = None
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
    recipient: str | None = None
    metadata: dict[str, Any] | None = None


def read(record: Record, report: Imported) -> Conversation:
    tree = checked(_Tree, record.value)
    check_tree_size(tree.mapping)
    nodes = tree.mapping if isinstance(tree.mapping, Spool) else list(tree.mapping.items())
    parents: dict[str, str | None] = {}
    numbers: dict[str, int] = {}
    written: dict[str, float] = {}
    for number, (id, value) in enumerate(nodes):
        node = checked(_Node, value, f"mapping.{id[:40]}")
        parents[checked(_NodeId, id, "mapping")] = node.parent
        if node.message:
            numbers[id] = number
            if isinstance(time := node.message.get("create_time"), int | float):
                written[id] = time
    one_root = list(parents.values()).count(None) == 1
    leaf = tree.current_node or _newest_leaf(parents, written)
    path = branch(parents, leaf) if one_root else None
    shown = [id for id in path or parents if id in numbers]
    report.skip(OTHER_BRANCH, len(numbers) - len(shown))
    turns = (
        Record(f"{record.location}, message {id[:40]}", nodes[numbers[id]][1]["message"])
        for id in shown
    )
    session = tree.conversation_id or tree.id
    return Conversation(session, tree.create_time, turns, _convert, ordered=bool(path))


def _newest_leaf(parents: dict[str, str | None], written: dict[str, float]) -> str:
    inner = set(parents.values())
    leaves = [id for id in reversed(parents) if id not in inner]
    return max(leaves, key=lambda id: written.get(id, 0), default="")


def _convert(value: Any) -> list[Fields]:
    turn = checked(_Turn, value)
    content, role = turn.content or _Content(), turn.author.role
    if role == "system" or (turn.metadata or {}).get("is_visually_hidden_from_conversation"):
        raise Skipped("hidden")
    if role == "tool" or turn.recipient not in (None, "all"):
        raise Skipped("ChatGPT's own tool calls and results")
    if content.content_type in ("thoughts", "reasoning_recap"):
        raise Skipped(REASONING)
    parts = map(_text_of, content.parts or [content.text])
    text = _WIDGET.sub(_label, "\n".join(filter(None, parts)))
    if not text.strip():
        raise Skipped(NO_TEXT)
    return [{"id": turn.id, "role": role, "content": text, "timestamp": turn.create_time}]


def _text_of(part: str | dict[str, Any] | None) -> str | None:
    if not isinstance(part, dict):
        return part
    if part.get("content_type") == "image_asset_pointer":
        return "[image]"
    return str(part.get("text") or "")


def _label(widget: re.Match[str]) -> str:
    found = _LABEL.match(widget[1] or "")
    return (found[1] or found[2] or "") if found else ""
