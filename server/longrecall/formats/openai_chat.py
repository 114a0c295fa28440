"""OpenAI's chat completions format: the log's own. Its replies, whole or streamed."""

import json
from collections.abc import Iterable
from typing import Any

from longrecall.fields import checked
from longrecall.formats.anthropic import drop_old_cache_marks
from longrecall.formats.calls import joined_contents
from longrecall.formats.carrying import marked
from longrecall.formats.replies import StreamedReply, expecting, extend, settled
from longrecall.messages import OWN_FIELDS, ChatMessage, Message

_FUNCTION_CALL = "function_call"
"""The field of a call from before there were tools. Such a call is stored with this as its id."""
_PIECEWISE = {"content", "refusal", "text", "arguments", "input", "summary"}
_PIECEWISE |= {"reasoning", "reasoning_content", "thinking", "transcript", "data"}
"""These fields come in pieces. A server may repeat any other in each event."""


def read(message: Message) -> Message:
    """Reads a client's message. A function call and its result become those of a tool."""
    if str(message.role) == "function" or (message.model_extra or {}).get(_FUNCTION_CALL):
        message = checked(Message, _as_tool_use(message.model_dump(exclude_unset=True)), "messages")
    return marked(message, "openai")


def adding(block: str, sent: Iterable[Message], *, last: bool) -> list[ChatMessage]:
    """Returns a client's own messages, with the block ahead of the last or first question."""
    messages = [each.model_dump(exclude_unset=True, exclude=OWN_FIELDS) for each in sent]
    asked = [message for message in messages if message["role"] == "user" and "content" in message]
    for message in (asked[-1:] if last else asked[:1]) if block else ():
        message["content"] = joined_contents([block, message["content"]])
    return messages


def body_with(others: dict[str, Any], chats: Iterable[ChatMessage]) -> dict[str, Any]:
    """Gives a call from before there were tools, and its result, their old form again."""
    messages: list[ChatMessage] = []
    for message in map(dict, chats):
        if [call["id"] for call in message.get("tool_calls", ())] == [_FUNCTION_CALL]:
            message[_FUNCTION_CALL] = message.pop("tool_calls")[0].get("function")
        elif message.get("tool_call_id") == _FUNCTION_CALL and messages[-1].get(_FUNCTION_CALL):
            del message["tool_call_id"]
            message |= {"role": "function", "name": messages[-1][_FUNCTION_CALL]["name"]}
        messages.append(message)
    drop_old_cache_marks(tools if isinstance(tools := others.get("tools"), list) else (), messages)
    return others | {"messages": messages}


def reply_in(completion: bytes) -> Message:
    with expecting("chat completion", "--llm-url"):
        return _reply(settled(json.loads(completion)["choices"][0]["message"]))


class StreamedCompletion(StreamedReply):
    """Gathers the first choice."""

    def __init__(self) -> None:
        super().__init__()
        self._fields: dict[str, Any] = {}

    def _read(self, data: bytes) -> None:
        self.finished = data == b"[DONE]"
        event = json.loads(data)
        self.failed = bool(event.get("error"))
        for choice in event["choices"]:
            if not choice.get("index"):
                self._add(choice.get("delta") or {})
                self.failed |= choice.get("finish_reason") == "error"
                self.finished = bool(choice.get("finish_reason")) and not self.failed

    def _so_far(self) -> Message:
        fields = settled(self._fields)
        parts = fields.get("content") or []
        if all(part.keys() == {"type", "text"} for part in parts):
            fields["content"] = "".join(part["text"] for part in parts) or None
        for call in fields.get("tool_calls", ()):
            call.pop("index", None)
            call.setdefault("id", "")
            if call.setdefault("type", "custom" if "custom" in call else "function") != "custom":
                call["function"] = {"name": "", "arguments": ""} | call.get("function", {})
        return _reply(fields)

    def _add(self, delta: dict[str, Any]) -> None:
        if isinstance(content := delta.get("content"), str):
            delta["content"] = [{"type": "text", "text": content}] if content else []
        elif not (isinstance(content, list) and all(isinstance(each, dict) for each in content)):
            delta["content"] = []
        _merge(self._fields, delta)


def _merge(whole: dict[str, Any], delta: dict[str, Any]) -> None:
    for name, value in delta.items():
        known = whole.get(name)
        if isinstance(value, str) and name in _PIECEWISE:
            extend(whole, name, value)
        elif isinstance(value, dict):
            whole[name] = known = known if isinstance(known, dict) else {}
            _merge(known, value)
        elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
            whole[name] = known = known if isinstance(known, list) else []
            for item in value:
                _merge(_item_continued(known, item, name), item)
        elif name == "name" and isinstance(known, str) and not (value or "").startswith(known):
            whole[name] += value or ""
        elif value not in (None, "") or (value == "" and known is None):
            whole[name] = value


def _item_continued(
    items: list[dict[str, Any]], delta: dict[str, Any], name: str
) -> dict[str, Any]:
    """Returns the item that the delta continues, which may be a new one."""
    alike = (item for item in reversed(items) if item.get("index") == delta.get("index"))
    item = next(alike, None)
    # Some servers number every call 0, and tell them apart by their ids.
    keys = ("id",) if name == "tool_calls" else ("id", "type")
    if item is None or any(delta.get(k) and item.get(k) and delta[k] != item[k] for k in keys):
        items.append(item := {})
    return item


def _reply(fields: dict[str, Any]) -> Message:
    unwanted = OWN_FIELDS | {"role", "name"}
    kept = {name: value for name, value in fields.items() if value not in (None, [])}
    kept = {name: value for name, value in kept.items() if name not in unwanted}
    return marked(Message(**_as_tool_use({"role": "assistant", "content": None} | kept)), "openai")


def _as_tool_use(fields: dict[str, Any]) -> dict[str, Any]:
    if fields["role"] == "function":
        return fields | {"role": "tool", "tool_call_id": _FUNCTION_CALL}
    if fields.get(_FUNCTION_CALL) and not fields.get("tool_calls"):
        call = {"id": _FUNCTION_CALL, "type": "function", "function": fields.pop(_FUNCTION_CALL)}
        return fields | {"tool_calls": [call]}
    return fields
