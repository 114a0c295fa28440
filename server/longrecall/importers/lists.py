"""Plain lists of messages: OpenAI's, Anthropic's, Semantic Kernel's and our own export."""

import json
from typing import Any, get_args

from longrecall.errors import InvalidInput
from longrecall.importers import semantic_kernel
from longrecall.importers.conversation import REASONING, Fields, Skipped
from longrecall.messages import Role

TIMES = ("timestamp", "created_at", "createdAt", "create_time", "created", "time", "date")

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant"}


def convert(value: Any) -> list[Fields]:
    if not isinstance(value, dict):
        raise InvalidInput("a message must be an object with a role and content.")
    if _is_exported(value):
        return [value]
    fields = semantic_kernel.as_blocks(value) if semantic_kernel.fits(value) else dict(value)
    fields = _from_response_item(fields)
    if not isinstance(fields.get("role"), str):
        raise InvalidInput('this is no chat message: it has no "role".')
    role = fields["role"].strip().lower()
    fields["role"] = _ROLES.get(role, role)
    if "content" not in fields and not fields.get("tool_calls"):
        raise InvalidInput('the message has no "content".')
    time = next((name for name in TIMES if fields.get(name) not in (None, "")), "timestamp")
    fields["timestamp"] = fields.pop(time, None)
    fields["session"] = fields.get("session") or fields.pop("session_id", None)
    return _from_blocks(fields) if isinstance(fields.get("content"), list) else [fields]


def _is_exported(value: Fields) -> bool:
    """An export comes back as it was, whatever parts and further fields it has."""
    whole = all(isinstance(value.get(field), str) for field in ("id", "session", "timestamp"))
    return whole and value.get("role") in get_args(Role)


def _from_response_item(item: Fields) -> Fields:
    """OpenAI's Responses API lists calls, results and reasoning beside the messages."""
    match item.get("type") if "role" not in item else None:
        case "reasoning":
            raise Skipped(REASONING)
        case "function_call":
            call = _call(item.get("call_id"), item.get("name"), item.get("arguments"))
            return {"role": "assistant", "content": None, "tool_calls": [call]}
        case "function_call_output":
            content = item.get("output")
            return {"role": "tool", "tool_call_id": item.get("call_id"), "content": content}
    return item


def _from_blocks(message: Fields) -> list[Fields]:
    """Anthropic holds tool calls and results inside the content; OpenAI holds them apart."""
    parts: list[Any] = []
    calls: list[Fields] = []
    results: list[Fields] = []
    for block in message["content"]:
        match block:
            case {"type": "tool_use"}:
                calls.append(_call(block.get("id"), block.get("name"), block.get("input")))
            case {"type": "tool_result"}:
                content = block.get("content") or ""
                content = [_part(each) for each in content] if type(content) is list else content
                results.append({"tool_call_id": block.get("tool_use_id"), "content": content})
            case {"type": "thinking" | "redacted_thinking"}:
                pass
            case _:
                parts.append(_part(block))
    shared = {"role": "tool", "session": message["session"], "timestamp": message["timestamp"]}
    messages = [shared | result for result in results]
    if parts or calls or not message["content"]:
        called = {"tool_calls": calls} if calls else {}
        messages.append(message | {"content": parts or None} | called)
    if not messages:
        raise Skipped(REASONING)
    return messages


def _part(block: Any) -> Any:
    match block:
        case str(text) | {"type": "input_text" | "output_text", "text": text}:
            return {"type": "text", "text": text}
        case {"type": "image", "source": {"data": data, "media_type": kind}}:
            return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}}
        case {"type": "image", "source": {"url": url}} | {"type": "input_image", "image_url": url}:
            return {"type": "image_url", "image_url": {"url": url}}
    return block


def _call(id: object, name: object, arguments: object) -> Fields:
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments or {}, ensure_ascii=False, sort_keys=True)
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
