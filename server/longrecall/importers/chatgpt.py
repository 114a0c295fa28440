"""ChatGPT's export. A conversation is a tree, of which one branch is on the screen."""

import re
from typing import Any

from pydantic import BaseModel

from longrecall.fields import checked
from longrecall.importers.conversation import (
    LEFT_BRANCH,
    NO_TEXT,
    REASONING,
    Conversation,
    Fields,
    Skipped,
    branch,
)
from longrecall.importers.records import Record
from longrecall.importers.report import Imported

# Citations and other widgets stand in the text, between characters of the private use area.
_WIDGET = re.compile("\ue200([^\ue200\ue201]*)\ue201|[\ue203\ue204\ue206]")
_LABEL = re.compile('entity\ue202\\["[^"]*", ?"([^"]*)"|(?:entity|url)\ue202([^\ue202]*)')


class _Node(BaseModel):
    parent: str | None = None
    message: dict[str, Any] | None = None


class _Tree(BaseModel):
    conversation_id: str | None = None
    id: str | None = None
    create_time: Any = None
    current_node: str | None = None
    mapping: dict[str, _Node]


class _Author(BaseModel):
    role: str


class _Content(BaseModel):
    content_type: str = "text"
    parts: list[str | dict[str, Any] | None] | None = None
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
    parents = {id: node.parent for id, node in tree.mapping.items()}
    one_root = list(parents.values()).count(None) == 1
    path = branch(parents, tree.current_node or _newest_leaf(tree)) if one_root else None
    turns = [
        Record(f"{record.place}, message {id[:40]}", message)
        for id in path or parents
        if (message := tree.mapping[id].message)
    ]
    report.skip(LEFT_BRANCH, sum(bool(n.message) for n in tree.mapping.values()) - len(turns))
    session = tree.conversation_id or tree.id
    return Conversation(session, tree.create_time, turns, _convert, ordered=bool(path))


def _newest_leaf(tree: _Tree) -> str:
    def written(id: str) -> float:
        time = (tree.mapping[id].message or {}).get("create_time")
        return time if isinstance(time, int | float) else 0

    inner = {node.parent for node in tree.mapping.values()}
    leaves = [id for id in reversed(tree.mapping) if id not in inner]
    return max(leaves, key=written, default="")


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
