"""LibreChat's JSON export of a conversation, as a list or as a tree, with or without branches."""

import re
import tempfile
from collections.abc import Iterator

from longrecall import limits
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
    check_tree_size,
    items,
    path_to,
)
from longrecall.importers.records import Record
from longrecall.importers.report import Imported
from longrecall.importers.spool import Spool

_FIELDS = (
    "messageId",
    "parentMessageId",
    "createdAt",
    "isCreatedByUser",
    "error",
    "text",
    "content",
)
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


def read(record: Record, report: Imported) -> Iterator[Conversation]:
    chat = record.value
    roots = items(record.location, chat, "messagesTree" if "messagesTree" in chat else "messages")
    with tempfile.SpooledTemporaryFile(2**20) as file:
        nodes = Spool(file, _flat(roots))
        check_tree_size(nodes)
        numbers = {id: number for number, (id, _) in enumerate(nodes)}
        shown = (chat.get("branches") is not False and _newest_branch(nodes)) or list(numbers)
        report.skip(OTHER_BRANCH, len(numbers) - len(shown))
        turns = (
            Record(f"{record.location}, message {id[:40]}", nodes[numbers[id]][1]) for id in shown
        )
        session, branch = chat["conversationId"], branch_of(shown, numbers)
        yield Conversation(session, None, turns, _convert, True, chat.get("title"), branch)


def _newest_branch(nodes: Spool) -> list[str] | None:
    """The file does not say which branch was on the screen. LibreChat opens with the newest."""
    times = {id: str(node.get("createdAt"))[:40] for id, node in nodes}
    named = ((id, str(node.get("parentMessageId"))) for id, node in nodes)
    parents = {id: parent if parent in times else None for id, parent in named}
    inner = set(parents.values())
    leaves = [id for id in reversed(times) if id not in inner]
    return path_to(max(leaves, key=times.__getitem__, default=""), parents)


def _flat(roots: Iterator[Record]) -> Iterator[tuple[str, Fields]]:
    """Yields each message before its children."""
    for location, root, _ in roots:
        waiting = [root]
        while waiting:
            if not isinstance(node := waiting.pop(), dict) or "messageId" not in node:
                raise InvalidInput(f'{location} has a message without a "messageId".')
            if isinstance(children := node.get("children"), list):
                waiting.extend(reversed(children))
            yield str(node["messageId"])[: limits.ID_CHARACTERS], {k: node.get(k) for k in _FIELDS}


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
