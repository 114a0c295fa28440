"""Plain lists of messages, in the shapes of providers and frameworks and of our own export."""

import json
from typing import Any, get_args

from longrecall.errors import InvalidInput
from longrecall.formats import anthropic
from longrecall.formats.calls import CALL_MARK
from longrecall.formats.convert import to_stored
from longrecall.importers.cleaning import clean_reply
from longrecall.importers.conversation import REASONING, Cleaned, Fields, Skipped
from longrecall.importers.readers import gemini_cli, langchain, semantic_kernel, sharegpt
from longrecall.messages import Role

TIMES = ("timestamp", "created_at", "createdAt", "create_time", "created", "time", "date")

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant"}
_LEFT_OUT = ("thinking", "redacted_thinking", CALL_MARK)
_OF_A_CALL = ("id", "type", "function")
_OF_A_RESULT = ("role", "content", "tool_call_id", "session", "timestamp")


def convert(value: Any) -> list[Fields | Cleaned]:
    if not isinstance(value, dict):
        raise InvalidInput("a message must be an object with a role and content.")
    if _is_exported(value):
        return [*anthropic.read(value)]
    kind = "" if "role" in value else str(value.get("type"))
    if kind in ("reasoning", "compaction"):
        raise Skipped(REASONING)
    if kind in ("function_call", "function_call_output"):
        [item] = to_stored([_sorted(value)])
        value = _bare(item, ("role", "content", "tool_calls", "tool_call_id"))
    elif kind.endswith(("_call", "_output")) or kind.startswith("mcp_"):
        return [Cleaned(None, item) for item in to_stored([value])]
    return [_cleaned(message) for message in plain(value)]


def plain(value: Fields) -> list[Fields]:
    """Ids are made from the result, so it must stay the same for whatever was read before."""
    fields = _as_message(value)
    if not isinstance(fields.get("role"), str):
        raise InvalidInput('this is no chat message: it has no "role".')
    role = fields["role"].strip().lower()
    fields["role"] = _ROLES.get(role, role)
    if "content" not in fields and not fields.get("tool_calls"):
        raise InvalidInput('the message has no "content".')
    time = next((name for name in TIMES if fields.get(name) not in (None, "")), "timestamp")
    fields["timestamp"] = fields.pop(time, None)
    fields["session"] = fields.get("session") or fields.pop("session_id", None)
    if anthropic.holds_tool_blocks(fields.get("content")):
        return _with_tool_use(fields)
    if isinstance(blocks := fields.get("content"), list):
        fields["content"] = _parts(blocks) or None
        if blocks and not fields["content"]:
            raise Skipped(REASONING)
    return [fields]


def _is_exported(value: Fields) -> bool:
    """An export comes back as it was, whatever parts and further fields it has."""
    whole = all(isinstance(value.get(field), str) for field in ("id", "session", "timestamp"))
    return whole and value.get("role") in get_args(Role)


def _as_message(value: Fields) -> Fields:
    if semantic_kernel.fits(value):
        return semantic_kernel.as_blocks(value)
    if sharegpt.fits(value):
        return sharegpt.as_message(value)
    if value.get("object") == "thread.message":
        return {"session": value.get("thread_id")} | dict(to_stored([value])[0])
    if "parts" in value and "content" not in value:
        return gemini_cli.as_message(value)
    return langchain.as_message(value) or dict(value)


def _with_tool_use(message: Fields) -> list[Fields]:
    """Returns the results first, and then what else the message holds."""
    results, rest = [], []
    for each in anthropic.read(message | {"content": _sorted(message["content"])}):
        if isinstance(each["content"], list):
            each["content"] = _parts(each["content"]) or None
        if each["role"] == "tool":
            results.append(_bare(each, _OF_A_RESULT))
        elif each["content"] or each.get("tool_calls"):
            rest.append(message | _bare(each, ("content", "tool_calls")))
    return results + rest


def _sorted(value: Any) -> Any:
    """A call's arguments become text, which must not depend on the order of their keys."""
    return json.loads(json.dumps(value, sort_keys=True))


def _bare(message: Fields, names: tuple[str, ...]) -> Fields:
    """Leaves out what only the provider needs, such as cache marks and an item's status."""
    bare = {name: message[name] for name in names if name in message}
    if isinstance(calls := bare.get("tool_calls"), list):
        bare["tool_calls"] = [_bare(c, _OF_A_CALL) if isinstance(c, dict) else c for c in calls]
    return bare


def _parts(blocks: list[Any]) -> list[Any]:
    return [_part(b) for b in blocks if not (isinstance(b, dict) and b.get("type") in _LEFT_OUT)]


def _part(block: Any) -> Any:
    match block:
        case str(text) | {"type": "input_text" | "output_text", "text": text}:
            return {"type": "text", "text": text}
        case {"type": "image", "source": {"data": data, "media_type": kind}}:
            return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}}
        case {"type": "image", "source": {"url": url}} | {"type": "input_image", "image_url": url}:
            return {"type": "image_url", "image_url": {"url": url}}
    return block


def _cleaned(message: Fields) -> Fields | Cleaned:
    content = message.get("content")
    if message["role"] != "assistant" or (cleaned := _clean(content)) == content:
        return message
    left = cleaned or message.get("tool_calls")
    return Cleaned(message, message | {"content": cleaned} if left else None)


def _clean(content: Any) -> Any:
    match content:
        case str():
            return clean_reply(content)
        case list():
            return [_clean(part) if isinstance(part, dict) else part for part in content]
        case {"type": "text", "text": str(text)}:
            return content | {"text": clean_reply(text)}
    return content
