"""Joins parts and tool calls. A chat message lists its calls apart, and other formats do not."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from longrecall.messages import ChatMessage, Format, Part

CALL_MARK = "call_mark"
"""The type of a part that keeps a call's place, where other parts came after the call."""

_NOT_IN_IDS = re.compile(r"[^a-zA-Z0-9_-]")
_MAX_ID_CHARACTERS = 64


def function_call(id: object, name: object, arguments: object) -> dict[str, Any]:
    text = (
        arguments
        if isinstance(arguments, str)
        else json.dumps(arguments, ensure_ascii=False, default=str)
    )
    return {"id": id, "type": "function", "function": {"name": name, "arguments": text}}


def parts_of(content: str | list[Part] | None) -> list[Part]:
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []


def joined_contents(contents: Iterable[Any]) -> str | list[Part]:
    """Returns a text, unless one of the contents is a list of parts."""
    said = list(filter(None, contents))
    if all(isinstance(each, str) for each in said):
        return "\n\n".join(said)
    return [part for content in said for part in parts_of(content)]


def merged(pieces: Sequence[ChatMessage], format: Format) -> ChatMessage:
    """Makes one reply of its pieces, such as the items of a response."""
    if len(pieces) == 1:
        return pieces[0]
    parts: list[Part] = []
    calls: list[Any] = []
    marked = 0
    for piece in pieces:
        if more := parts_of(piece.get("content")):
            passed = calls[marked:] if format != "openai" else ()
            parts += [{"type": CALL_MARK, "id": call["id"]} for call in passed] + more
            marked = len(calls)
        calls += piece.get("tool_calls") or ()
    whole = {name: value for piece in pieces for name, value in piece.items()}
    return whole | {"content": parts or None} | ({"tool_calls": calls} if calls else {})


def whole_replies(chats: Iterable[ChatMessage], format: Format) -> Iterator[ChatMessage]:
    """Merges each run of the assistant's messages."""
    for role, group in itertools.groupby(chats, lambda chat: chat.get("role")):
        run = list(group)
        yield from [merged(run, format)] if role == "assistant" else run


def in_order(chat: ChatMessage) -> Iterator[tuple[Part, bool]]:
    """Yields its parts and calls in the order that they came in, and whether each is a call."""
    calls = chat.get("tool_calls", [])
    waiting = dict(enumerate(calls))
    numbers = {call.get("given_id", call["id"]): number for number, call in waiting.items()}
    for part in parts_of(chat["content"]):
        if part["type"] != CALL_MARK:
            yield part, False
        elif call := waiting.pop(numbers.get(str(part.get("id")), -1), None):
            yield call, True
    yield from ((call, True) for call in waiting.values())


def with_valid_ids(chats: Iterable[ChatMessage]) -> Iterator[ChatMessage]:
    """Gives calls plain ids that no other call has, since some servers use `call_0` every turn.

    Each keeps its `given_id`, by which its mark is found.
    """
    taken, renamed, numbers = {""}, dict[str, str](), itertools.count()
    for chat in chats:
        if "tool_call_id" in chat:
            chat = chat | {"tool_call_id": renamed.get(chat["tool_call_id"], chat["tool_call_id"])}
        elif "tool_calls" in chat:
            calls = []
            for call in chat["tool_calls"]:
                id = call["id"]
                while id in taken or _NOT_IN_IDS.search(id) or len(id) > _MAX_ID_CHARACTERS:
                    id = f"call_{next(numbers)}"
                taken.add(id)
                renamed[call["id"]] = id
                calls.append(call | {"id": id, "given_id": call["id"]})
            chat = chat | {"tool_calls": calls}
        yield chat
