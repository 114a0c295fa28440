"""Reads messages of any format, and writes them in any other."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field

from longrecall import limits
from longrecall.fields import checked
from longrecall.formats import anthropic, openai_responses
from longrecall.formats.calls import whole_replies
from longrecall.formats.carrying import carried, marked
from longrecall.messages import ChatMessage, Format, Message, Part

_Messages = Annotated[list[Message], Field(fail_fast=True)]
_HOLDERS = ("content", "tool_calls", "output")
"""An SDK's objects may stand in these fields of a message that is otherwise a dict."""


class Written(NamedTuple):
    messages: list[dict[str, Any]]
    system: str | list[Part] | None = None
    """Only Anthropic's format has it apart from the messages."""


def read(messages: Iterable[object]) -> list[Message]:
    """Returns the messages as the log would hold them. Raises InvalidInput."""
    return checked(_Messages, to_stored(messages), "messages")


def read_turns(messages: Iterable[dict[str, Any]], format: Format, name: str = "") -> list[Message]:
    """Reads the messages of a request or a reply. Each reply is one message, and none has an id."""
    read_one = anthropic.read if format == "anthropic" else _read_item
    unnamed = [fields | {"id": None} for message in messages for fields in read_one(message)]
    pieces = (each.model_dump(exclude_unset=True) for each in checked(_Messages, unnamed, name))
    whole = checked(_Messages, list(whole_replies(pieces, format)), name)
    return [marked(message, format) for message in whole]


def write(messages: Iterable[Message], format: Format) -> Written:
    """Writes all the messages, with what the format can carry of each."""
    chats = (carried(each, format) for message in messages for each in pieces_of(message))
    whole = list(whole_replies(chats, format))
    return (
        Written(openai_responses.write(whole)) if format == "responses" else written(whole, format)
    )


def written(chats: Sequence[ChatMessage], format: Format) -> Written:
    """Writes a prompt for a provider. `chats` hold only what the format can carry."""
    if format == "anthropic":
        system, messages = anthropic.write(chats)
        anthropic.drop_old_cache_marks(system if isinstance(system, list) else (), messages)
        return Written(messages, system)
    if format == "responses":
        # The OpenAI Agents SDK keeps this on its items for itself, and OpenAI refuses it.
        items = openai_responses.write(chats)
        return Written([{k: v for k, v in i.items() if k != "provider_data"} for i in items])
    return Written(list(chats))


def to_stored(messages: Iterable[object]) -> list[Any]:
    """Returns the fields of the messages to store. What is malformed is left for `Message`."""
    return [fields for message in messages for fields in _read(message)]


def pieces_of(message: Message) -> list[Message]:
    """Reads a message again that an earlier release stored with Anthropic's tool blocks in it."""
    if not anthropic.holds_tool_blocks(message.content):
        return [message]
    *ahead, last = anthropic.read(message.model_dump(exclude_unset=True))
    try:
        pieces = [type(message)(**fields) for fields in (*ahead, last)]
    except ValueError:
        return [message]
    return [each.model_copy(update={"id": None}) for each in pieces[:-1]] + pieces[-1:]


def _read(message: object) -> list[Any]:
    if isinstance(message, Message) and not anthropic.holds_tool_blocks(message.content):
        return [message]
    fields = _plain(message)
    if not isinstance(fields, dict) or len(fields) > limits.FIELDS:
        return [fields]
    match fields:
        case {"object": "response", "output": list(items)}:
            return to_stored(items)
        case {"object": "chat.completion", "choices": [{"message": dict(reply)}, *_]}:
            return [reply]
        case {"object": "thread.message", "content": list(parts)}:
            return [_of_a_thread(fields, parts)]
    return [each for item in _read_item(fields) for each in anthropic.read(item)]


def _read_item(fields: dict[str, Any]) -> list[dict[str, Any]]:
    return [openai_responses.read(fields) if openai_responses.is_item(fields) else fields]


def _plain(value: Any, levels: int = 3) -> Any:
    """Turns an SDK's objects into what it would send for them."""
    if isinstance(value, Message):
        return value.model_dump(exclude_unset=True)
    if isinstance(value, BaseModel):
        local = getattr(value, "__api_exclude__", None)
        return value.model_dump(
            mode="json", by_alias=True, exclude=local, exclude_none=True, warnings=False
        )
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if not (levels and isinstance(value, dict)):
        return value
    lists = (name for name in _HOLDERS if isinstance(value.get(name), list | tuple))
    return value | {name: [_plain(each, levels - 1) for each in value[name]] for name in lists}


def _of_a_thread(fields: dict[str, Any], parts: list[Any]) -> dict[str, Any]:
    """Reads a message of the Assistants API, whose texts are objects."""

    def plain(part: object) -> object:
        match part:
            case {"type": "text", "text": {"value": text}}:
                return {"type": "text", "text": text}
        return part

    kept = {name: fields[name] for name in ("id", "role", "metadata") if fields.get(name)}
    time = fields.get("timestamp", fields.get("created_at"))
    return kept | {"content": list(map(plain, parts)), "timestamp": time}
