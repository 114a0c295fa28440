"""A stored message as a chat completions API takes it, and what it costs there."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from longrecall.formats import media
from longrecall.formats.calls import merged, parts_of
from longrecall.formats.carrying import carried, stands_alone
from longrecall.messages import ChatMessage, Format, Message, Part, is_media, text_in
from longrecall.text.tokens import count_again, head

REPLY_TOKENS = 3
FRAMING_TOKENS = 4
"""What every message costs: 3 tokens, and 1 for its role."""

_ALWAYS_COUNTED_CHARACTERS, _MAX_TOKEN_CHARACTERS = 20_000, 128
_STANDARD = {"role", "content", "name", "tool_calls", "tool_call_id"}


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
    framing: int = 0
    """The tokens charged for calls that are blocks or items of their own."""
    _tokens: int | None = field(default=None, init=False)

    @property
    def tokens(self) -> int:
        if self._tokens is None:
            (part, tokens), texts = self.counted, self._texts()
            if part:
                at = next(number for number, text in enumerate(texts) if part in text)
                texts[at] = texts[at].replace(part, "", 1)
            self._tokens = self._overhead() + tokens + sum(map(count_again, texts))
        return self._tokens

    @property
    def is_blank(self) -> bool:
        if self.chat.get("tool_calls") or any(map(str.strip, self._contents())):
            return False
        return not any(map(stands_alone, parts_of(self.chat["content"])))

    def without_media(self) -> Self:
        """Names its images and other such parts instead of showing them."""
        if not self.estimate:
            return self
        parts = [media.named(p) if _is_attached(p) else p for p in self.chat["content"]]
        return replace(self, chat=self.chat | {"content": parts}, estimate=0, cut=True)

    def fits(self, room: int) -> bool:
        """Whether it has at most `room` tokens. Of a long text, only the start is counted."""
        if self._tokens is None:
            texts = self._texts()
            if any(_surely_over(text, room) for text in texts):
                return False
            self._tokens = self._overhead() + sum(map(count_again, texts))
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
        return replace(self, chat=self.chat | {"content": marked}, estimate=0, cut=True)

    def _overhead(self) -> int:
        content = self.chat["content"]
        # Providers join a message's parts with a separator of their own.
        joints = len(content) - 1 if isinstance(content, list) else 0
        return FRAMING_TOKENS + ("name" in self.chat) + joints + self.estimate + self.framing

    def _contents(self) -> list[str]:
        content = self.chat["content"]
        if isinstance(content, list):
            return list(filter(None, map(text_in, content)))
        return [content or ""]

    def _texts(self) -> list[str]:
        chat, texts = self.chat, self._contents()
        if isinstance(chat["content"], list):
            texts += [text for part in chat["content"] for text in _besides_its_text(part)]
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


def show(pieces: Sequence[Message], format: Format, image_tokens: int = 0) -> PromptMessage:
    """Converts a message, or the pieces of one reply."""
    chat = merged([carried(message, format) for message in pieces], format)
    estimate = 0
    if isinstance(chat["content"], list) and chat["role"] != "assistant":
        estimate = image_tokens * sum(map(_is_attached, chat["content"]))
    return PromptMessage(chat, [each.id for each in pieces if each.id], estimate=estimate)


def _surely_over(text: str, room: int) -> bool:
    if len(text) <= _ALWAYS_COUNTED_CHARACTERS:
        return False
    return len(text) > room * _MAX_TOKEN_CHARACTERS or len(head(text, room)) < len(text)


def _fields_of(fields: dict[str, Any], known: set[str]) -> list[str]:
    """Returns the names and values of a provider's own fields, as they are counted."""
    return [text for name in fields.keys() - known for text in (name, _as_text(fields[name]))]


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _is_attached(part: Part) -> bool:
    """Whether it may cost more than its fields show, as an image or an unknown part does."""
    return text_in(part) is None and part["type"] not in ("item", "output")


def _besides_its_text(part: Part) -> list[str]:
    if is_media(part):
        return _fields_of(part, {"type", part["type"], "source", "image_url", "file_data"})
    if text_in(part) is not None:
        source = {"source"} if part["type"] == "document" else set()
        return _fields_of(part, {"type", "text", "content", *source})
    return _fields_of(part, set())
