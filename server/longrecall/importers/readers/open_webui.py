"""Open WebUI's export. A chat's `history` is a tree, of which one branch is on the screen."""

from typing import Any

from pydantic import BaseModel, Field

from longrecall.fields import checked
from longrecall.importers.cleaning import clean_reply, joined, texts_of
from longrecall.importers.conversation import (
    NO_TEXT,
    OTHER_BRANCH,
    Conversation,
    Fields,
    Skipped,
    branch_of,
    path_to,
)
from longrecall.importers.records import Record
from longrecall.importers.report import Imported


class _History(BaseModel):
    messages: dict[str, dict[str, Any]] = Field({}, fail_fast=True)
    current: str | None = Field(None, alias="currentId")


class _Chat(BaseModel):
    title: Any = None
    timestamp: Any = None
    history: _History = _History()
    messages: list[dict[str, Any]] = Field([], fail_fast=True)


def fits(value: Fields) -> bool:
    """A chat without the export's wrapper that has `messages` is read as a plain list."""
    match value:
        case {"chat": {"history": _} | {"messages": _}}:
            return True
        case {"history": {"messages": dict()}}:
            return "messages" not in value
    return False


def read(record: Record, report: Imported) -> Conversation:
    outer = record.value
    chat = checked(_Chat, outer.get("chat", outer))
    nodes = chat.history.messages
    parents = {id: str(n["parentId"]) if n.get("parentId") else None for id, n in nodes.items()}
    path = path_to(chat.history.current or next(reversed(nodes), ""), parents)
    shown = [nodes[id] | {"id": id} for id in path or nodes] or chat.messages
    report.skip(OTHER_BRANCH, len(nodes) - len(path or nodes))
    turns = (Record(f"{record.location}, message {n}", turn) for n, turn in enumerate(shown, 1))
    started, title = outer.get("created_at") or chat.timestamp, outer.get("title") or chat.title
    branch = branch_of(path, nodes) if path else None
    return Conversation(outer.get("id"), started, turns, _convert, True, title, branch)


def _convert(turn: Fields) -> list[Fields]:
    role, text = turn.get("role"), joined(texts_of(turn.get("content")))
    if not text and isinstance(output := turn.get("output"), list):
        said = [item for item in output if isinstance(item, dict) and item.get("type") == "message"]
        text = joined([text for item in said for text in texts_of(item.get("content"))])
    if not (text := clean_reply(text) if role == "assistant" else text):
        raise Skipped(NO_TEXT)
    return [
        {"id": turn.get("id"), "role": role, "content": text, "timestamp": turn.get("timestamp")}
    ]
