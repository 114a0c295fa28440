"""LibreChat's JSON export of a conversation, as a list or as a tree, with or without branches."""

import re
from collections.abc import Iterator

from longrecall.errors import InvalidInput
from longrecall.importers.cleaning import clean_reply, joined, texts_of
from longrecall.importers.conversation import (
    NO_TEXT,
    NOT_SAID,
    OTHER_BRANCH,
    Conversation,
    Fields,
    Skipped,
    branch_of,
    items,
    path_to,
)
from longrecall.importers.records import Record
from longrecall.importers.report import Imported
from longrecall.importers.spool import Spool

_THINKING = re.compile(r"\A:::thinking\n.*?\n:::\s*", re.DOTALL)
# The marks of a web search are private-use characters, which models also write out as escapes.
_CITATION = re.compile(r" ?(?:\ue202|\\ue202)turn\d+[a-z]+\d+|[\ue200-\ue206]|\\ue20[0-6]")


def fits(value: Fields) -> bool:
    match value:
        case {"messagesTree": _, "conversationId": _}:
            return True
        case {"messages": list() | Spool(), "conversationId": _}:
            first = next(items("", value, "messages"), Record("", None)).value
            return isinstance(first, dict) and "messageId" in first and "role" not in first
    return False


def read(record: Record, report: Imported) -> Conversation:
    chat = record.value
    name = "messagesTree" if "messagesTree" in chat else "messages"
    nodes = {str(node["messageId"]): node for node in _flat(items(record.location, chat, name))}
    named = {id: str(node.get("parentMessageId")) for id, node in nodes.items()}
    parents = {id: parent if parent in nodes else None for id, parent in named.items()}
    # The file does not say which branch was on the screen. LibreChat opens with the newest.
    inner = set(parents.values())
    leaves = [id for id in reversed(nodes) if id not in inner]
    leaf = max(leaves, key=lambda id: str(nodes[id].get("createdAt")), default="")
    shown = (chat.get("branches") is not False and path_to(leaf, parents)) or list(nodes)
    report.skip(OTHER_BRANCH, len(nodes) - len(shown))
    turns = (Record(f"{record.location}, message {id[:40]}", nodes[id]) for id in shown)
    branch = branch_of(shown, nodes)
    return Conversation(
        chat["conversationId"], None, turns, _convert, True, chat.get("title"), branch
    )


def _flat(roots: Iterator[Record]) -> Iterator[Fields]:
    """Yields each message before its children."""
    for location, root, _ in roots:
        waiting = [root]
        while waiting:
            if not isinstance(node := waiting.pop(), dict) or "messageId" not in node:
                raise InvalidInput(f'{location} has a message without a "messageId".')
            if isinstance(children := node.get("children"), list):
                waiting.extend(reversed(children))
            yield node


def _convert(turn: Fields) -> list[Fields]:
    if turn.get("error"):
        raise Skipped(NOT_SAID)
    role = "user" if turn.get("isCreatedByUser") else "assistant"
    text = joined(texts_of(turn.get("content"))) or joined(texts_of(turn.get("text")))
    if role == "assistant":
        text = clean_reply(_CITATION.sub("", _THINKING.sub("", text)))
    if not text:
        raise Skipped(NO_TEXT)
    time = turn.get("createdAt")
    return [{"id": turn["messageId"], "role": role, "content": text, "timestamp": time}]
