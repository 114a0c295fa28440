"""OpenAI's chat completions format: the log's own. Its replies, whole or streamed."""

import json
from collections.abc import Iterable
from contextlib import suppress
from io import StringIO
from typing import Any

from longrecall.errors import UpstreamError
from longrecall.messages import OWN_FIELDS, ChatMessage, Message

_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)
FUNCTION_CALL = "function_call"
"""The field of a call from before there were tools. Such a call is stored with this as its id."""
_PIECEWISE = {"content", "refusal", "text", "arguments", "input", "summary"}
_PIECEWISE |= {"reasoning", "reasoning_content", "thinking", "transcript", "data"}
"""These fields come in pieces. A server may repeat any other in each event."""


def with_function_calls(chats: Iterable[ChatMessage]) -> list[ChatMessage]:
    """Gives a call from before there were tools, and its result, their old form again."""
    messages: list[ChatMessage] = []
    for message in map(dict, chats):
        if [call["id"] for call in message.get("tool_calls", ())] == [FUNCTION_CALL]:
            message[FUNCTION_CALL] = message.pop("tool_calls")[0].get("function")
        elif message.get("tool_call_id") == FUNCTION_CALL and messages[-1].get(FUNCTION_CALL):
            del message["tool_call_id"]
            message |= {"role": "function", "name": messages[-1][FUNCTION_CALL]["name"]}
        messages.append(message)
    return messages


def reply_in(completion: bytes) -> Message:
    try:
        return _reply(json.loads(completion)["choices"][0]["message"])
    except _MALFORMED:
        raise UpstreamError(
            "The answer of the language model's server is no chat completion. Check --llm-url."
        ) from None


class StreamedReply:
    """Gathers the first choice from server-sent events."""

    def __init__(self) -> None:
        self.finished = False
        self.failed = False
        self._fields: dict[str, Any] = {}

    def read(self, line: bytes) -> None:
        if self.finished or self.failed or not line.startswith(b"data:"):
            return
        data = line.removeprefix(b"data:").strip()
        self.finished = data == b"[DONE]"
        with suppress(*_MALFORMED):
            event = json.loads(data)
            self.failed = bool(event.get("error"))
            for choice in event["choices"]:
                if not choice.get("index"):
                    self._add(choice.get("delta") or {})
                    self.failed |= choice.get("finish_reason") == "error"
                    self.finished = bool(choice.get("finish_reason")) and not self.failed

    def message(self) -> Message | None:
        """Returns what has come so far, marked as interrupted unless it is complete."""
        fields = json.loads(json.dumps(self._fields, default=StringIO.getvalue))
        parts = fields.get("content") or []
        if all(part.keys() == {"type", "text"} for part in parts):
            fields["content"] = "".join(part["text"] for part in parts) or None
        with suppress(*_MALFORMED):
            for call in fields.get("tool_calls", ()):
                call.pop("index", None)
                call.setdefault("id", "")
                if (
                    call.setdefault("type", "custom" if "custom" in call else "function")
                    != "custom"
                ):
                    call["function"] = {"name": "", "arguments": ""} | call.get("function", {})
            if self.finished:
                return _reply(fields)
            if any(value for name, value in fields.items() if name != "role"):
                return _reply(fields).model_copy(update={"interrupted": True})
        return None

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
            whole[name] = known = known if isinstance(known, StringIO) else StringIO(newline="")
            known.write(value)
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
    text = json.dumps({"role": "assistant", "content": None} | kept, ensure_ascii=False)
    # A stream may split a character's two halves between events, or end after the first.
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return Message(**as_tool_use(json.loads(whole)))


def as_tool_use(fields: dict[str, Any]) -> dict[str, Any]:
    if fields["role"] == "function":
        return fields | {"role": "tool", "tool_call_id": FUNCTION_CALL}
    if fields.get(FUNCTION_CALL) and not fields.get("tool_calls"):
        call = {"id": FUNCTION_CALL, "type": "function", "function": fields.pop(FUNCTION_CALL)}
        return fields | {"tool_calls": [call]}
    return fields
