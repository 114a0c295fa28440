"""Anthropic's Messages format."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from longrecall.formats.calls import (
    function_call,
    in_order,
    merged,
    parts_of,
    with_valid_ids,
)
from longrecall.messages import INSTRUCTING_ROLES, OWN_FIELDS, ChatMessage, Part

_MARK = {"longrecall_format": "anthropic"}
_MAX_CACHE_MARKS = 4
_NOT_OF_BLOCKS = {"type", "id", "role", "content", "name", "function", "given_id", "tool_call_id"}


def holds_tool_blocks(content: object) -> bool:
    return isinstance(content, list) and any(
        _is(block, "tool_use") or _is(block, "tool_result") for block in content
    )


def read(message: dict[str, Any]) -> list[dict[str, Any]]:
    """Makes tool calls of its `tool_use` blocks, and a tool message of each `tool_result`.

    The last of these messages keeps the id, and those before it get `~1`, `~2` and so on.
    """
    if not holds_tool_blocks(blocks := message.get("content")) or not isinstance(blocks, list):
        return [message]
    results = [_result(block) for block in blocks if _is(block, "tool_result")]
    pieces = [
        {"content": None, "tool_calls": [_call(block)]}
        if _is(block, "tool_use")
        else {"content": [block]}
        for block in blocks
        if not _is(block, "tool_result")
    ]
    shared = {name: message[name] for name in OWN_FIELDS & message.keys()} | _MARK
    read = [shared | result for result in results]
    if pieces:
        rest = message | merged(pieces, "anthropic") | _MARK
        # Some frameworks put a result into the message that made the call.
        read = [rest, *read] if rest.get("role") == "assistant" else [*read, rest]
    if isinstance(id := message.get("id"), str):
        for number, each in enumerate(read[:-1], 1):
            each["id"] = f"{id[:240]}~{number}"
    return read


def write(chats: Sequence[ChatMessage]) -> tuple[str | list[Part] | None, list[dict[str, Any]]]:
    """Returns `system` and `messages`. `chats` hold only what the format can carry."""
    instructions = [chat for chat in chats if chat["role"] in INSTRUCTING_ROLES]
    system = [block for chat in instructions for block in _blocks(chat)]
    messages: list[dict[str, Any]] = []
    for chat in with_valid_ids(chat for chat in chats if chat["role"] not in INSTRUCTING_ROLES):
        role = "assistant" if chat["role"] == "assistant" else "user"
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += _blocks(chat)
        elif blocks := _blocks(chat):
            messages.append({"role": role, "content": blocks})
    # Anthropic continues a final reply, and refuses one that ends in white space.
    for last in messages[-1]["content"][-1:] if messages and role == "assistant" else ():
        if last["type"] == "text":
            last["text"] = last["text"].rstrip()
    messages = [message | {"content": _shortest(message["content"])} for message in messages]
    if all(block.keys() == {"type", "text"} for block in system):
        return "\n\n".join(block["text"] for block in system) or None, messages
    return system, messages


def drop_old_cache_marks(lasting: Iterable[object], messages: Sequence[dict[str, Any]]) -> None:
    """Anthropic refuses a fifth `cache_control`, and the log may hold one for every turn.

    The marks on `lasting`, such as tools and the system prompt, count first, and then the newest.
    """
    marked = [each for each in lasting if isinstance(each, dict)]
    for message in sorted(messages, key=lambda m: m.get("role") in INSTRUCTING_ROLES)[::-1]:
        marked += _with_inner_blocks(message)
    for each in [each for each in marked if each.get("cache_control")][_MAX_CACHE_MARKS:]:
        del each["cache_control"]


def _with_inner_blocks(holder: dict[str, Any]) -> list[dict[str, Any]]:
    """Lists it and all blocks in it, last first. Those are copied, so that they can be changed."""
    if not isinstance(content := holder.get("content"), list):
        return [holder]
    holder["content"] = [dict(each) if isinstance(each, dict) else each for each in content]
    blocks = (each for each in reversed(holder["content"]) if isinstance(each, dict))
    return [holder, *(inner for block in blocks for inner in _with_inner_blocks(block))]


def _is(block: object, kind: str) -> bool:
    return isinstance(block, dict) and block.get("type") == kind


def _call(block: Part) -> dict[str, Any]:
    call = function_call(block.get("id"), block.get("name"), block.get("input") or {})
    return _others(block, "input") | call


def _result(block: Part) -> dict[str, Any]:
    result = {"role": "tool", "tool_call_id": block.get("tool_use_id")}
    return _others(block, "tool_use_id") | result | {"content": block.get("content") or ""}


def _others(fields: dict[str, Any], *more: str) -> dict[str, Any]:
    return {k: v for k, v in fields.items() if k not in _NOT_OF_BLOCKS and k not in more}


def _blocks(chat: ChatMessage) -> list[Part]:
    if chat["role"] == "tool":
        content = {"content": chat["content"]} if chat["content"] else {}
        result = {"type": "tool_result", "tool_use_id": chat["tool_call_id"]}
        return [result | content | _others(chat)]
    blocks = [_tool_use(each) if is_call else dict(each) for each, is_call in in_order(chat)]
    if blocks and "cache_control" in chat and "thinking" not in blocks[-1]["type"]:
        blocks[-1]["cache_control"] = chat["cache_control"]
    return blocks


def _tool_use(call: dict[str, Any]) -> Part:
    name, input = call["function"]["name"], json.loads(call["function"]["arguments"])
    return {"type": "tool_use", "id": call["id"], "name": name, "input": input} | _others(call)


def _shortest(blocks: list[Part]) -> str | list[Part]:
    return blocks[0]["text"] if blocks == parts_of(str(blocks[0].get("text", ""))) else blocks
