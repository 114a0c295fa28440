"""OpenAI's Responses format. Each item is stored as one message.

What an item has beyond a chat message, such as its id and `phase`, is kept in a field `item`. An
item that no other format has, such as reasoning or a web search, is kept whole in a part.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from longrecall.formats.calls import function_call, in_order, parts_of, with_valid_ids
from longrecall.messages import OWN_FIELDS, ChatMessage, Part

Item = dict[str, Any]

INSTRUCTIONS = {"type": "instructions"}
"""The `item` of a system message that a request gave as its `instructions`."""

REFERENCE = "item_reference"

_MARK = {"longrecall_format": "responses"}
_OUTSIDE_ITEMS = OWN_FIELDS - {"id"}
_NO_ID = "__fake_id__"
"""The OpenAI Agents SDK gives this id to every item of a model that has no Responses API."""
_OF_THE_USER = ("mcp_approval_response", "compaction_trigger")


def is_item(fields: dict[str, Any]) -> bool:
    kind = fields.get("type")
    if "role" not in fields or kind == "additional_tools":
        return isinstance(kind, str) and kind != "message" and _looks_like_an_item(fields)
    match fields:
        case {"type": "message", "content": [{"type": "output_text" | "refusal"}, *_]}:
            return True
        case {"phase": "commentary" | "final_answer"}:
            return "tool_calls" not in fields
    return fields.get("id") == _NO_ID


def read(item: Item) -> dict[str, Any]:
    """Returns the fields of the item's message, whose id is the item's."""
    item = {k: v for k, v in item.items() if v is not None and (k, v) != ("id", _NO_ID)}
    own = {name: item[name] for name in OWN_FIELDS & item.keys()}
    item = {name: value for name, value in item.items() if name not in _OUTSIDE_ITEMS}
    kind = str(item.get("type", "message"))
    if kind == "message":
        return own | _message(item)
    if kind.endswith("_output") and (item.get("call_id") or kind == "function_call_output"):
        return own | _result(item) | _MARK
    if kind in ("function_call", "custom_tool_call") or item.get("call_id"):
        return own | {"role": "assistant", "content": None, "tool_calls": [_call(item)]} | _MARK
    role = "user" if kind in _OF_THE_USER else item.get("role", "assistant")
    return own | {"role": role, "content": [{"type": "item", "item": item}]} | _MARK


def write(chats: Sequence[ChatMessage]) -> list[Item]:
    """Returns an `input` list. `chats` hold only what the format can carry."""
    items: list[Item] = []
    outputs: dict[str, str] = {}
    for chat in with_valid_ids(chats):
        if chat["role"] == "tool":
            items.append(_output(chat, outputs.get(chat["tool_call_id"], "function_call_output")))
        elif chat["role"] == "assistant":
            reply = _reply(chat)
            outputs |= {str(item.get("call_id")): f"{item.get('type')}_output" for item in reply}
            items += reply
        else:
            items += _input(chat)
    return items


def _looks_like_an_item(fields: dict[str, Any]) -> bool:
    """A message that merely lacks its role must be refused, and not kept as an unknown item."""
    return fields["type"] == "reasoning" or not {"content", "text"} & fields.keys()


def _message(item: Item) -> dict[str, Any]:
    said: Item = {name: item[name] for name in ("role", "content") if name in item}
    about, content = _without(item, "type", "role", "content"), item.get("content")
    if not (item.get("role") == "assistant" and about and isinstance(content, str | list)):
        return said
    parts = parts_of(content)
    first = [part | {"item": about} if isinstance(part, dict) else part for part in parts[:1]]
    return said | {"content": first + parts[1:]} | _MARK


def _call(item: Item) -> dict[str, Any]:
    id, kind = item.get("call_id"), item.get("type")
    if kind == "function_call":
        call = function_call(id, item.get("name"), item.get("arguments", ""))
        about = _without(item, "type", "call_id", "name", "arguments")
    elif kind == "custom_tool_call":
        custom = {name: item.get(name, "") for name in ("name", "input")}
        call = {"id": id, "type": "custom", "custom": custom}
        about = _without(item, "type", "call_id", *custom)
    else:
        # A built-in tool that the client runs, such as the shell, is a function to other formats.
        about = {name: item[name] for name in ("type", "id", "status") if name in item}
        call = function_call(id, kind, _without(item, "call_id", *about))
    return call | {"item": about} if about else call


def _result(item: Item) -> dict[str, Any]:
    output, about = item.get("output", ""), _without(item, "call_id", "output")
    if item["type"] in ("function_call_output", "custom_tool_call_output"):
        del about["type"]
    elif isinstance(output, dict) and output.get("type") == "computer_screenshot":
        output = [output]
    elif "output" not in item or not isinstance(output, str):
        output = [{"type": "output", "output": item.get("output")}]
    result = {"role": "tool", "tool_call_id": item.get("call_id"), "content": output}
    return result | {"item": about} if about else result


def _without(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}


def item_of(holder: dict[str, Any]) -> Item:
    return holder["item"] if isinstance(holder.get("item"), dict) else {}


def _input(chat: ChatMessage) -> Iterator[Item]:
    if isinstance(content := chat["content"], list):
        yield from (item_of(part) for part in content if part["type"] == "item")
        content = [_input_part(part) for part in content if part["type"] != "item"]
    if content:
        yield {"role": chat["role"], "content": content}


def _input_part(part: Part) -> Part:
    return part | {"type": "input_text"} if part["type"] == "text" else part


def _output(chat: ChatMessage, kind: str) -> Item:
    item, content = {"type": kind, "call_id": chat["tool_call_id"]} | item_of(chat), chat["content"]
    match content:
        case [{"type": "computer_screenshot"} as output] | [{"type": "output", "output": output}]:
            return item if output is None else item | {"output": output}
        case list():
            content = list(map(_input_part, content))
    return item | {"output": content}


def _reply(chat: ChatMessage) -> list[Item]:
    pieces: list[Item | list[Part]] = []
    for each, is_call in in_order(chat):
        if is_call or each["type"] == "item":
            pieces.append(_call_item(each) if is_call else item_of(each))
        elif pieces and isinstance(pieces[-1], list) and "item" not in each:
            pieces[-1].append(each)
        else:
            pieces.append([each])
    items = [_output_message(each) if isinstance(each, list) else each for each in pieces]
    # OpenAI refuses reasoning that is not followed by what it led to.
    while items and items[-1].get("type") == "reasoning":
        items.pop()
    return items


def _output_message(said: list[Part]) -> Item:
    """Only a message that has its id may have parts."""
    item, parts = {"role": "assistant"} | item_of(said[0]), [_without(p, "item") for p in said]
    if "id" not in item and all(part["type"] == "text" for part in parts):
        return _without(item, "status") | {"content": "\n".join(part["text"] for part in parts)}
    content = [
        {"annotations": []} | part | {"type": "output_text"} if part["type"] == "text" else part
        for part in parts
    ]
    return {"type": "message", "status": "completed"} | item | {"content": content}


def _call_item(call: dict[str, Any]) -> Item:
    about = item_of(call) | {"call_id": call["id"]}
    if "custom" in call:
        return {"type": "custom_tool_call", **call["custom"]} | about
    if "type" in about:
        with suppress(ValueError, TypeError):
            return {**json.loads(call["function"]["arguments"])} | about
    return about | {"type": "function_call", **call["function"]}
