"""Semantic Kernel's chat messages, as its Python and .NET libraries serialise them."""

import json
from collections.abc import Mapping
from typing import Any

from longrecall.errors import InvalidInput
from longrecall.importers.conversation import Fields


def fits(message: Mapping[str, Any]) -> bool:
    return "Role" in message or "items" in message or isinstance(message.get("role"), dict)


def as_blocks(message: Mapping[str, Any]) -> Fields:
    """The message with Anthropic's content blocks, which its items match one for one."""
    fields = _plain(message)
    role, items = fields.get("role"), fields.get("items") or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InvalidInput("items: must be a list of objects.")
    blocks = [block for item in items if (block := _block(_plain(item)))]
    metadata = fields.get("metadata")
    converted = {
        "role": _plain(role).get("label") if isinstance(role, dict) else role,
        "name": fields.get("authorname") or fields.get("name"),
        "tool_call_id": isinstance(metadata, dict) and metadata.get("ChatCompletionsToolCall.Id"),
        "session": fields.get("session"),
        "timestamp": fields.get("timestamp"),
    }
    content = blocks or fields.get("content")
    return {name: value for name, value in converted.items() if value} | {"content": content}


def _plain(fields: Mapping[str, Any]) -> dict[str, Any]:
    """FunctionName, functionName and function_name are one field."""
    return {name.replace("_", "").lower(): value for name, value in fields.items()}


def _block(item: Mapping[str, Any]) -> Fields | None:
    kind = str(item.get("$type") or item.get("contenttype") or "text")
    match kind.replace("_", "").lower().removesuffix("content"):
        case "text":
            return {"type": "text", "text": item.get("text") or ""}
        case "functioncall":
            parts = filter(None, (item.get("pluginname"), item.get("functionname")))
            name, arguments = item.get("name") or "-".join(map(str, parts)), item.get("arguments")
            return {"type": "tool_use", "id": item.get("id"), "name": name, "input": arguments}
        case "functionresult":
            result, call = item.get("result"), item.get("id") or item.get("callid")
            text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
            return {"type": "tool_result", "tool_use_id": call, "content": text}
        case "image" if url := item.get("uri") or item.get("datauri"):
            return {"type": "image_url", "image_url": {"url": url}}
    return None
