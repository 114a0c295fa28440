"""A stored message as a chat completions API takes it, and what it costs there."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from longrecall.messages import ChatMessage, Message
from longrecall.text.tokens import count_tokens, head

REPLY_TOKENS = 3
FRAMING_TOKENS = 4
"""What every message costs: 3 tokens, and 1 for its role."""

_ALWAYS_COUNTED_CHARACTERS, _MAX_TOKEN_CHARACTERS = 20_000, 128
_NOT_IN_NAMES = re.compile(r"[^a-zA-Z0-9_-]+")
_PLACEHOLDERS = {"input_audio": "[audio]", "file": "[file]"}


@dataclass
class PromptMessage:
    chat: ChatMessage
    ids: Sequence[str] = ()
    """The stored messages that it shows: none if it is ours, several if results were joined."""
    cut: bool = False
    estimate: int = 0
    """The tokens charged for its images and other such parts."""
    _tokens: int | None = field(default=None, init=False)

    @property
    def tokens(self) -> int:
        if self._tokens is None:
            self._tokens = self._overhead() + sum(map(count_tokens, self._texts()))
        return self._tokens

    def fits(self, room: int) -> bool:
        """Whether it has at most `room` tokens. Of a long text, only the start is counted."""
        if self._tokens is None and any(_surely_over(text, room) for text in self._texts()):
            return False
        return self.tokens <= room

    def within(self, room: int) -> Self:
        """Cuts a tool result to fit, and says so at its end. That note alone may exceed `room`."""
        if self.fits(room):
            return self
        text = "\n".join(self._contents())
        shortest = self._cut_to("", text)
        if self.fits(shortest.tokens):
            return self
        start = text
        while shortest.tokens < room and start:
            start = head(start, room - shortest.tokens - 1)
            if (shorter := self._cut_to(start, text)).tokens <= room:
                return shorter
            start = start[:-1]
        return shortest

    def _cut_to(self, start: str, text: str) -> Self:
        marked = f"{start}\n[{len(text) - len(start)} characters cut]".removeprefix("\n")
        return replace(self, chat=self.chat | {"content": marked}, cut=True)

    def _overhead(self) -> int:
        content = self.chat["content"]
        # Providers join a message's parts with a separator of their own.
        joints = len(content) - 1 if isinstance(content, list) else 0
        return FRAMING_TOKENS + ("name" in self.chat) + joints + self.estimate

    def _contents(self) -> list[str]:
        content = self.chat["content"]
        if isinstance(content, list):
            return [part["text"] for part in content if part["type"] == "text"]
        return [content or ""]

    def _texts(self) -> list[str]:
        texts = self._contents()
        texts += [self.chat[key] for key in ("name", "tool_call_id") if key in self.chat]
        for call in self.chat.get("tool_calls", ()):
            texts += [call["id"], *call[call["type"]].values()]
        return texts


def tokens_of(messages: Iterable[PromptMessage]) -> int:
    return sum(message.tokens for message in messages)


def show(message: Message, *, image_tokens: int | None = None) -> PromptMessage:
    """Converts a message, but not its tool calls. Images stay only if `image_tokens` is given."""
    chat: ChatMessage = {"role": message.role, "content": message.content or ""}
    estimate = 0
    if message.content and isinstance(message.content, list):
        kept = image_tokens is not None and message.role == "user"
        chat["content"] = parts = [_part(part, kept) for part in message.content]
        estimate = (image_tokens or 0) * sum(part["type"] != "text" for part in parts)
    elif not message.content and isinstance(refusal := getattr(message, "refusal", None), str):
        chat["content"] = refusal
    if message.role != "tool" and (name := valid_name(message.name or "")):
        chat["name"] = name
    return PromptMessage(chat, [message.id] if message.id else [], estimate=estimate)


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


def _surely_over(text: str, room: int) -> bool:
    if len(text) <= _ALWAYS_COUNTED_CHARACTERS:
        return False
    return len(text) > room * _MAX_TOKEN_CHARACTERS or len(head(text, room)) < len(text)


def _part(part: dict[str, Any], kept: bool) -> dict[str, Any]:
    kind = part["type"]
    if kind in ("text", "refusal"):
        return {"type": "text", "text": str(part.get(kind, ""))}
    if kept:
        return {"type": kind, kind: part[kind]} if kind in part else part
    return {"type": "text", "text": _PLACEHOLDERS.get(kind, "[image]")}
