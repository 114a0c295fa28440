"""Anthropic's Messages protocol: its requests, and its replies, whole or streamed."""

import json
from typing import Any, ClassVar, Self

from pydantic import Field, PrivateAttr, model_validator
from pydantic_core import from_json

from longrecall import limits
from longrecall.formats import anthropic, convert
from longrecall.formats.calls import parts_of
from longrecall.formats.replies import StreamedReply, expecting, extend, settled
from longrecall.messages import OWN_FIELDS, Format, Message, Part
from longrecall.requests import ModelRequest
from longrecall.results import Recall


class MessagesRequest(ModelRequest):
    """An Anthropic Messages request. Fields that are not named here are passed on."""

    format: ClassVar[Format] = "anthropic"
    defining: ClassVar = ("tools", "output_config", "output_format")

    messages: list[dict[str, Any]] = Field(
        min_length=1, max_length=limits.BATCH_MESSAGES, fail_fast=True
    )
    system: str | list[dict[str, Any]] | None = None
    _said: list[Message] = PrivateAttr()

    @model_validator(mode="after")
    def _read(self) -> Self:
        system = [{"role": "system", "content": self.system}] if self.system else []
        self._said = convert.read_turns(system, "anthropic", "system")
        self._said += convert.read_turns(self.messages, "anthropic", "messages")
        return self

    def said(self) -> list[Message]:
        return self._said

    def body_with(self, recall: Recall) -> dict[str, Any]:
        body = self.passed_on() | {"messages": list(map(dict, recall.messages))}
        body |= {"system": recall.system} if recall.system else {}
        lists = (body.get(name) for name in ("tools", "system"))
        lasting = (each for held in lists if isinstance(held, list) for each in held)
        anthropic.drop_old_cache_marks([body, *lasting], body["messages"])
        return body

    def body_adding(self, block: str, *, last: bool) -> dict[str, Any]:
        messages = [{k: v for k, v in m.items() if k not in OWN_FIELDS} for m in self.messages]
        blocks = [parts_of(message.get("content")) for message in messages]
        marked = any(each.get("cache_control") for content in blocks for each in content)
        asked = [
            message
            for message, content in zip(messages, blocks, strict=True)
            if message.get("role") == "user" and _results_in(content) < len(content)
        ]
        for message in (asked[-1:] if last else asked[:1]) if block else ():
            message["content"] = _adding(block, message["content"], after=marked and last)
        system = {"system": self.system} if "system" in self.model_fields_set else {}
        return self.passed_on() | system | {"messages": messages}


def _results_in(content: list[Part]) -> int:
    return sum(each["type"] == "tool_result" for each in content)


def _adding(block: str, content: str | list[Part], *, after: bool) -> str | list[Part]:
    """Results must come first. Ahead of a cache mark, a block would spoil the next turn's hit."""
    if isinstance(content, str) and not after:
        return f"{block}\n\n{content}"
    parts = parts_of(content)
    place = len(parts) if after else _results_in(parts)
    return [*parts[:place], *parts_of(block), *parts[place:]]


def reply_in(answer: bytes) -> Message:
    with expecting("Anthropic message", "--anthropic-url"):
        return _reply(settled(json.loads(answer)["content"]))


class StreamedMessage(StreamedReply):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, Part] = {}

    def _read(self, data: bytes) -> None:
        match event := json.loads(data):
            case {"type": "message_start", "message": {"content": list(blocks)}}:
                self._blocks = dict(enumerate(blocks))
            case {"type": "content_block_start", "content_block": dict(block)}:
                self._blocks[event["index"]] = block
            case {"type": "content_block_delta", "delta": {"citation": citation}}:
                block = self._blocks[event["index"]]
                block["citations"] = [*(block.get("citations") or ()), citation]
            case {"type": "content_block_delta", "delta": dict(delta)}:
                for name, piece in delta.items():
                    if name != "type" and isinstance(piece, str):
                        extend(self._blocks[event["index"]], name, piece)
            case {"type": kind}:
                self.finished, self.failed = kind == "message_stop", kind == "error"

    def _so_far(self) -> Message:
        blocks = settled(list(self._blocks.values()))
        for block in blocks:
            if written := block.pop("partial_json", ""):
                # An input that was cut off is whole as far as it goes, as the SDKs read it.
                block["input"] = from_json(written, allow_partial=True)
        return _reply(blocks)


def _reply(blocks: list[Part]) -> Message:
    given = [{k: v for k, v in block.items() if v is not None} for block in blocks]
    return convert.read_turns([{"role": "assistant", "content": given}], "anthropic")[0]
