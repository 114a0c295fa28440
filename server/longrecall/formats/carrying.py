"""What a format can carry of a message.

Text, images, files, tool calls and results go into every format. All else is a provider's own, such
as signed reasoning, and goes only into the format that it came in.
"""

import json
import re
import unicodedata
from contextlib import suppress
from typing import Any

from longrecall.fields import to_json
from longrecall.formats import media
from longrecall.formats.calls import CALL_MARK, function_call
from longrecall.messages import (
    TEXT_PARTS,
    ChatMessage,
    Format,
    Message,
    Part,
    StoredMessage,
    ToolCall,
    is_media,
    text_in,
)

_REASONING = ("thinking", "redacted_thinking", "reasoning")
_EMPTY = "[empty]"
_NOT_IN_NAMES = re.compile(r"[^a-zA-Z0-9_-]+")
_ANTHROPIC_PARTS = re.compile(
    r"image|document|search_result|redacted_thinking|container_upload|(\w+_)?tool_(use|result)"
)
_RESPONSES_PARTS = ("input_text", "output_text", "input_image", "input_file")
_OWN_FIELDS: dict[Format, re.Pattern[str]] = {
    "openai": re.compile(
        r"reasoning(_\w+)?|thinking(_\w+)?|\w*[sS]ignature|cache_control|extra_content"
        r"|provider_specific_fields"
    ),
    "anthropic": re.compile(r"cache_control|citations|is_error|caller|toolset_name|status"),
    "responses": re.compile(r"item|annotations|prompt_cache_breakpoint"),
}
"""The log also keeps fields of the application's own, which a provider would refuse."""


def format_of(message: Message) -> Format:
    """Returns the format that the message came in."""
    if message.longrecall_format:
        return message.longrecall_format
    for part in message.parts:
        signed = part["type"] == "thinking" and "signature" in part
        if signed or "citations" in part or _ANTHROPIC_PARTS.fullmatch(part["type"]):
            return "anthropic"
        if part["type"] in _RESPONSES_PARTS:
            return "responses"
    return "openai"


def marked(message: Message, format: Format) -> Message:
    """Records the format that a message came in, if that matters and does not show."""
    plain = not (message.parts or message.model_extra)
    if plain or format_of(message) == format:
        return message
    return message.model_copy(update={"longrecall_format": format})


def carried(message: Message, format: Format) -> ChatMessage:
    """Returns a chat message with only what the format can carry, ready for its `write`."""
    role, extra = message.role, message.model_extra or {}
    content: str | list[Part] = message.content or ""
    native = format_of(message) == format
    if isinstance(content, list):
        parts = (_part(part, message, format, native=native) for part in content)
        content = list(filter(None, parts)) or ""
    if not content and isinstance(extra.get("refusal"), str):
        content = extra["refusal"]
    elif isinstance(content, str) and not content.strip():
        content = _EMPTY if role == "user" else content if format == "openai" else ""
    chat: ChatMessage = {"role": role, "content": content}
    if message.name and role != "tool" and (name := valid_name(message.name)):
        chat["name"] = name
    if role == "tool":
        chat["tool_call_id"] = message.tool_call_id
    if calls := [
        _fields(message, call.model_extra or {}, format, native=native) | {"id": call.id} | body
        for call in message.tool_calls or ()
        if (body := _call(call, format))
    ]:
        chat |= {"content": content or None, "tool_calls": calls}
    return chat | _fields(message, extra, format, native=native) if extra else chat


def stands_alone(part: Part) -> bool:
    """Whether a reply is worth showing for this part alone, though it is no text."""
    item = part.get("item") if part["type"] == "item" else part
    return isinstance(item, dict) and item.get("type") not in (*_REASONING, "text", CALL_MARK)


def valid_name(name: str) -> str:
    """Makes a name fit OpenAI's rule: at most 64 ASCII letters, digits, underscores and hyphens."""
    if _NOT_IN_NAMES.search(name):
        plain = "".join(
            c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c)
        )
        # Punycode keeps two speakers apart whose names have no Latin letter.
        name = _NOT_IN_NAMES.sub("_", plain).strip("_") or _NOT_IN_NAMES.sub(
            "", plain.encode("punycode").decode()
        )
    return name[:64]


def _fields(
    message: Message, extra: dict[str, Any], format: Format, *, native: bool
) -> dict[str, Any]:
    """Of a stored message it keeps the fields that providers use, and of a chat client's all."""
    if format != "openai" or isinstance(message, StoredMessage) or not native:
        return _own(extra, format, native=native)
    given = {name: value for name, value in extra.items() if value not in (None, [])}
    return {name: value for name, value in given.items() if name not in ("session", "refusal")}


def _own(fields: dict[str, Any], format: Format, *, native: bool) -> dict[str, Any]:
    # A message of plain text parts with a cache mark reads the same in two formats.
    return {
        name: value
        for name, value in fields.items()
        if value not in (None, [])
        and (native or (name, format) == ("cache_control", "anthropic"))
        and _OWN_FIELDS[format].fullmatch(name)
    }


def _part(part: Part, message: Message, format: Format, *, native: bool) -> Part | None:
    kind, role = part["type"], message.role
    own = _own(part, format, native=native)
    shows_media = role == "user" or (role == "tool" and format != "openai")
    if (text := str(part.get(kind, "")) if kind == "refusal" else text_in(part)) is not None:
        if kind not in (*TEXT_PARTS, "refusal"):
            if format == "anthropic" and shows_media:
                return part
            text, own = f"{part['title']}\n{text}" if part.get("title") else text, {}
        # Bedrock and Anthropic refuse a text part that is blank.
        return {"type": "text", "text": text} | own if text.strip() else None
    if is_media(part):
        shown = media.converted(part, format) if shows_media else None
        if shown and shown["type"] in shown:
            return {"type": shown["type"], shown["type"]: shown[shown["type"]]} | own
        return shown or media.named(part)
    if kind == CALL_MARK:
        return part if format != "openai" else None
    if native and (shows_media or kind in _REASONING or format != "openai"):
        return part
    if kind == "output" and role == "tool":
        return {"type": "text", "text": json.dumps(part.get(kind), ensure_ascii=False)}
    of_a_provider = kind in (*_REASONING, "item") or (role == "assistant" and not native)
    return None if of_a_provider else media.named(part)


def _call(call: ToolCall, format: Format) -> dict[str, Any] | None:
    if call.function:
        name, arguments = valid_name(call.function.name) or "_", call.function.arguments
    elif isinstance(custom := getattr(call, "custom", None), dict):
        name, arguments = (str(custom.get(field, "")) for field in ("name", "input"))
        if format != "anthropic":
            return {"type": "custom", "custom": {"name": name, "input": arguments}}
    else:
        return None
    return function_call(call.id, name, _object(arguments) if format == "anthropic" else arguments)


def _object(arguments: str) -> dict[str, Any]:
    """Anthropic takes nothing but an object as a tool's input."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(arguments.strip() or "{}"), dict):
            to_json(value)
            return value
    return {"input": arguments}
