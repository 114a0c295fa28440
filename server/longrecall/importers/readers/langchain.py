"""LangChain's messages, from `messages_to_dict`, `model_dump` or `dumps`."""

from typing import Any

from longrecall.formats.calls import function_call
from longrecall.importers.cleaning import joined, texts_of
from longrecall.importers.conversation import REASONING, Fields, Skipped

_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}


def as_message(value: Fields) -> Fields | None:
    """Returns None for what is no LangChain message."""
    match value:
        case {"role": _}:
            return None
        case {"lc": _, "id": [*_, str(kind)], "kwargs": dict(fields)}:
            pass
        case {"type": str(kind), "data": {"content": _} as fields}:
            pass
        case {"type": str(kind), "content": _}:
            fields = value
        case _:
            return None
    kind = kind.lower().removesuffix("chunk").removesuffix("message")
    if not (role := fields.get("role") if kind == "chat" else _ROLES.get(kind)):
        return None
    listed = fields.get("tool_calls")
    calls = [_call(call) for call in listed] if isinstance(listed, list) else []
    text = joined(texts_of(fields.get("content")))
    if role == "assistant" and not (text or calls):
        raise Skipped(REASONING)
    message = {name: fields.get(name) for name in ("id", "name", "tool_call_id")}
    message |= {"role": role, "tool_calls": calls}
    return {name: value for name, value in message.items() if value} | {"content": text}


def _call(call: Any) -> Any:
    if not isinstance(call, dict):
        return call
    return function_call(call.get("id"), call.get("name"), call.get("args") or {})
