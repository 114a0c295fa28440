"""A stored message as a chat completions API takes it, and what it costs there."""

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from longrecall.messages import ChatMessage, Message, StoredMessage
from longrecall.text.tokens import count_tokens, head

REPLY_TOKENS = 3
FRAMING_TOKENS = 4
"""What every message costs: 3 tokens, and 1 for its role."""

_ALWAYS_COUNTED_CHARACTERS, _MAX_TOKEN_CHARACTERS = 20_000, 128
_NOT_IN_NAMES = re.compile(r"[^a-zA-Z0-9_-]+")
_PLACEHOLDERS = {"input_audio": "[audio]", "file": "[file]"}
_REASONING = ("thinking", "redacted_thinking", "reasoning")
_OF_TEXT = ("text", *_REASONING)
_EMPTY = "[empty]"
_STANDARD = {"role", "content", "name", "tool_calls", "tool_call_id"}
_OF_PROVIDERS = re.compile(
    r"reasoning(_\w+)?|thinking(_\w+)?|\w*[sS]ignature|cache_control|extra_content"
    r"|provider_specific_fields"
)
"""The log also keeps fields of the application's own, which a provider would refuse."""


@dataclass
class PromptMessage:
    chat: ChatMessage
    ids: Sequence[str] = ()
    """The stored messages that it shows: none if it is ours, several if results were joined."""
    cut: bool = False
    estimate: int = 0
    """The tokens charged for its images and other such parts."""
    counted: tuple[str, int] = ("", 0)
    """A part of its text that no token reaches out of, with its tokens, if those are known."""
    _tokens: int | None = field(default=None, init=False)

    @property
    def tokens(self) -> int:
        if self._tokens is None:
            (part, tokens), texts = self.counted, self._texts()
            if part:
                at = next(number for number, text in enumerate(texts) if part in text)
                texts[at] = texts[at].replace(part, "", 1)
            self._tokens = self._overhead() + tokens + sum(map(count_tokens, texts))
        return self._tokens

    @property
    def is_blank(self) -> bool:
        return not (self.chat.get("tool_calls") or any(map(str.strip, self._contents())))

    def without_media(self) -> Self:
        """Names its images and other such parts instead of showing them."""
        if not self.estimate:
            return self
        parts = [_part(part, kept=False) for part in self.chat["content"]]
        return replace(self, chat=self.chat | {"content": parts}, estimate=0, cut=True)

    def fits(self, room: int) -> bool:
        """Whether it has at most `room` tokens. Of a long text, only the start is counted."""
        if self._tokens is None:
            texts = self._texts()
            if any(_surely_over(text, room) for text in texts):
                return False
            self._tokens = self._overhead() + sum(map(count_tokens, texts))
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
        chat, texts = self.chat, self._contents()
        if isinstance(chat["content"], list):
            for part in chat["content"]:
                if part["type"] in _REASONING:
                    texts += _fields_of(part, {"type"})
                elif part["type"] in part:
                    texts += _fields_of(part, {"type", part["type"]})
        if len(chat) > 2:
            texts += [chat[key] for key in ("name", "tool_call_id") if key in chat]
            texts += _fields_of(chat, _STANDARD)
            for call in chat.get("tool_calls", ()):
                kind = "function" if "function" in call else "custom"
                texts += [call["id"], *map(_as_text, call[kind].values())]
                texts += _fields_of(call, {"id", "type", kind})
        return texts


def tokens_of(messages: Iterable[PromptMessage]) -> int:
    return sum(message.tokens for message in messages)


def show(message: Message, *, image_tokens: int = 0) -> PromptMessage:
    """Converts a message, but not its tool calls."""
    role, content, estimate = message.role, message.content or "", 0
    extra = message.model_extra
    if isinstance(content, list):
        content = [_part(part, kept=role == "user") for part in content if _is_shown(part)] or ""
    if isinstance(content, list):
        estimate = image_tokens * sum(p["type"] not in _OF_TEXT for p in content)
    elif extra and not content and isinstance(extra.get("refusal"), str):
        content = extra["refusal"]
    elif role == "user" and not content.strip():
        content = _EMPTY
    chat: ChatMessage = {"role": role, "content": content}
    if message.name and role != "tool" and (name := valid_name(message.name)):
        chat["name"] = name
    if extra:
        chat |= provider_fields(message, extra)
    return PromptMessage(chat, [message.id] if message.id else [], estimate=estimate)


def provider_fields(message: Message, extra: dict[str, Any]) -> dict[str, Any]:
    """Of a stored message it keeps the fields that providers use, and of a chat client's all."""
    stored = isinstance(message, StoredMessage)
    return {
        name: value
        for name, value in extra.items()
        if value not in (None, [])
        and (_OF_PROVIDERS.fullmatch(name) if stored else name not in ("session", "refusal"))
    }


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


def _fields_of(fields: dict[str, Any], known: set[str]) -> list[str]:
    """Returns the names and values of a provider's own fields, as they are counted."""
    return [text for name in fields.keys() - known for text in (name, _as_text(fields[name]))]


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _is_shown(part: dict[str, Any]) -> bool:
    """Bedrock and Anthropic refuse a text part that is blank."""
    return part["type"] != "text" or bool(part["text"].strip())


def _part(part: dict[str, Any], kept: bool) -> dict[str, Any]:
    kind = part["type"]
    own = {name: value for name, value in part.items() if _OF_PROVIDERS.fullmatch(name)}
    if kind in ("text", "refusal"):
        return {"type": "text", "text": str(part.get(kind, ""))} | own
    if kind in _REASONING or (kept and kind not in part):
        return part
    if kept:
        return {"type": kind, kind: part[kind]} | own
    return {"type": "text", "text": _PLACEHOLDERS.get(kind, "[image]")}
