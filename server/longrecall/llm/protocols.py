"""Reads a client's request, and builds the one for the model."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from longrecall.fields import checked
from longrecall.formats.anthropic import drop_old_cache_marks
from longrecall.formats.openai_chat import FUNCTION_CALL, as_tool_use, with_function_calls
from longrecall.messages import OWN_FIELDS, ChatMessage, Message
from longrecall.requests import CompletionRequest

_DEFINITIONS = ("tools", "functions", "response_format")


def messages_in(request: CompletionRequest) -> list[Message]:
    """Returns the request's messages, with function calls and their results as those of tools."""
    return [
        checked(Message, as_tool_use(message.model_dump(exclude_unset=True)), "messages")
        if message.role == "function" or (message.model_extra or {}).get(FUNCTION_CALL)
        else message
        for message in request.messages
    ]


def definitions_in(request: CompletionRequest) -> list[str]:
    """Returns what the model reads besides the messages."""
    given = filter(None, map((request.model_extra or {}).get, _DEFINITIONS))
    return [json.dumps(each, ensure_ascii=False) for each in given]


def body_with(request: CompletionRequest, prompt: Iterable[ChatMessage]) -> dict[str, Any]:
    """Returns the request for the model, with a prompt in place of the client's messages."""
    body = (request.model_extra or {}) | {"messages": with_function_calls(prompt)}
    drop_old_cache_marks(body.get("tools") or (), body["messages"])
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
