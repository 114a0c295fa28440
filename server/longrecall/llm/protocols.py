"""The protocols that the proxy speaks. A request of each says how its own body is built."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from longrecall.formats import openai_chat
from longrecall.formats.replies import StreamedReply
from longrecall.llm import anthropic_messages, responses
from longrecall.messages import Format, Message

_ANTHROPIC_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
}


class ChatProtocol(NamedTuple):
    path: str
    """Where a turn goes, below the address of the model's server."""
    reply_in: Callable[[bytes], Message | None]
    streamed: Callable[[], StreamedReply]
    error: Callable[[int, str, dict[str, Any]], dict[str, Any]]
    """Returns an error's body, from its status, its message and further members."""
    names_events: bool = True

    def error_event(self, status: int, message: str, code: str) -> bytes:
        error = self.error(status, message, {"code": code})
        if not self.names_events:
            return f"data: {json.dumps(error)}\n\n".encode()
        # Responses has these members in the event itself, where Anthropic has them in `error`.
        event = {"type": "error", "code": code, "message": message, "param": None} | error
        return f"event: error\ndata: {json.dumps(event)}\n\n".encode()


def _openai_error(status: int, message: str, members: dict[str, Any]) -> dict[str, Any]:
    kind = "invalid_request_error" if status < 500 else "server_error"
    return {"error": {"message": message, "type": kind, "param": None} | members}


def _anthropic_error(status: int, message: str, members: dict[str, Any]) -> dict[str, Any]:
    kind = _ANTHROPIC_ERRORS.get(status, "invalid_request_error" if status < 500 else "api_error")
    return {"type": "error", "error": {"type": kind, "message": message} | members}


PROTOCOLS: dict[Format, ChatProtocol] = {
    "openai": ChatProtocol(
        "chat/completions",
        openai_chat.reply_in,
        openai_chat.StreamedCompletion,
        _openai_error,
        names_events=False,
    ),
    "responses": ChatProtocol(
        "responses", responses.reply_in, responses.StreamedResponse, _openai_error
    ),
    "anthropic": ChatProtocol(
        "messages",
        anthropic_messages.reply_in,
        anthropic_messages.StreamedMessage,
        _anthropic_error,
    ),
}
