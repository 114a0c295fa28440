"""OpenAI's chat completions format: its requests, and its replies, whole or streamed."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from io import StringIO
from typing import Any

from longrecall.errors import UpstreamError
from longrecall.fields import checked
from longrecall.messages import INSTRUCTING_ROLES, OWN_FIELDS, ChatMessage, Message
from longrecall.requests import CompletionRequest

_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)
_DEFINITIONS = ("tools", "functions", "response_format")
_MAX_CACHE_MARKS = 4
_FUNCTION_CALL = "function_call"
"""The field of a call from before there were tools. Such a call is stored with this as its id."""
_PIECEWISE = {"content", "refusal", "text", "arguments", "input", "summary"}
_PIECEWISE |= {"reasoning", "reasoning_content", "thinking", "transcript", "data"}
"""These fields come in pieces. A server may repeat any other in each event."""


def messages_in(request: CompletionRequest) -> list[Message]:
    """Returns the request's messages, with function calls and their results as those of tools."""
    return [
        checked(Message, _as_tool_use(message.model_dump(exclude_unset=True)), "messages")
        if message.role == "function" or (message.model_extra or {}).get(_FUNCTION_CALL)
        else message
        for message in request.messages
    ]


def definitions_in(request: CompletionRequest) -> list[str]:
    """Returns what the model reads besides the messages."""
    given = filter(None, map((request.model_extra or {}).get, _DEFINITIONS))
    return [json.dumps(each, ensure_ascii=False) for each in given]


def body_with(request: CompletionRequest, prompt: Iterable[ChatMessage]) -> dict[str, Any]:
    """Returns the request for the model, with a prompt in place of the client's messages."""
    messages: list[ChatMessage] = []
    for message in map(dict, prompt):
        if [call["id"] for call in message.get("tool_calls", ())] == [_FUNCTION_CALL]:
            message[_FUNCTION_CALL] = message.pop("tool_calls")[0].get("function")
        elif message.get("tool_call_id") == _FUNCTION_CALL and messages[-1].get(_FUNCTION_CALL):
            del message["tool_call_id"]
            message |= {"role": "function", "name": messages[-1][_FUNCTION_CALL]["name"]}
        messages.append(message)
    body = (request.model_extra or {}) | {"messages": messages}
    _drop_old_cache_marks(messages, body.get("tools"))
    return body


def body_adding(
    request: CompletionRequest, add: Callable[[object], object], *, last: bool
) -> dict[str, Any]:
    """Returns the client's own request, with `add` applied to its last or first user content."""
    messages = [m.model_dump(exclude_unset=True, exclude=OWN_FIELDS) for m in request.messages]
    asked = [message for message in messages if message["role"] == "user" and "content" in message]
    for message in asked[-1:] if last else asked[:1]:
        message["content"] = add(message["content"])
    return (request.model_extra or {}) | {"messages": messages}


def _drop_old_cache_marks(messages: list[ChatMessage], tools: object) -> None:
    """Anthropic refuses a fifth `cache_control`, and the log may hold one for every turn."""
    marked = [each for each in tools if isinstance(each, dict)] if isinstance(tools, list) else []
    # The system prompt's marks count first, and then the newest.
    for message in sorted(messages, key=lambda m: m["role"] in INSTRUCTING_ROLES)[::-1]:
        marked.append(message)
        if isinstance(message["content"], list):
            message["content"] = list(map(dict, message["content"]))
            marked += reversed(message["content"])
    for each in [each for each in marked if "cache_control" in each][_MAX_CACHE_MARKS:]:
        del each["cache_control"]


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
    return Message(**_as_tool_use(json.loads(whole)))


def _as_tool_use(fields: dict[str, Any]) -> dict[str, Any]:
    if fields["role"] == "function":
        return fields | {"role": "tool", "tool_call_id": _FUNCTION_CALL}
    if fields.get(_FUNCTION_CALL) and not fields.get("tool_calls"):
        call = {"id": _FUNCTION_CALL, "type": "function", "function": fields.pop(_FUNCTION_CALL)}
        return fields | {"tool_calls": [call]}
    return fields
