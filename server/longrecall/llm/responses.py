"""OpenAI's Responses protocol: its requests, and its replies, whole or streamed."""

import hashlib
import json
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, PrivateAttr, model_validator

from longrecall import limits
from longrecall.errors import InvalidInput
from longrecall.fields import Id, checked
from longrecall.formats import convert
from longrecall.formats.openai_responses import INSTRUCTIONS, REFERENCE, Item
from longrecall.formats.replies import StreamedReply, expecting, extend, settled
from longrecall.messages import OWN_FIELDS, Format, Message
from longrecall.requests import ModelRequest
from longrecall.results import Recall

_Items = Annotated[list[Item], Field(max_length=limits.BATCH_MESSAGES, fail_fast=True)]
_NOT_SENT = OWN_FIELDS - {"id"}


class ResponsesRequest(ModelRequest):
    """An OpenAI Responses request. Fields that are not named here are passed on."""

    format: ClassVar[Format] = "responses"
    defining: ClassVar = ("tools", "text")

    input: str | _Items = Field(default_factory=list)
    instructions: str | None = None
    previous_response_id: str | None = None
    _said: list[Message] = PrivateAttr()

    @model_validator(mode="after")
    def _read(self) -> Self:
        others = self.passed_on()
        if others.get("conversation"):
            raise ValueError(
                "conversation: the provider would keep what is recalled, out of reach of a "
                "deletion. Use previous_response_id, or name a session in the URL"
            )
        if others.get("background") and not others.get("stream"):
            raise ValueError('background: the reply could not be stored. Add "stream": true')
        system = {"role": "system", "content": self.instructions, "item": INSTRUCTIONS}
        items = self.input
        items = [{"role": "user", "content": items}] if isinstance(items, str) else items
        given = [system] if self.instructions else []
        self._said = convert.read_turns(given, "responses", "instructions")
        self._said += convert.read_turns(map(_spelt_out, items), "responses", "input")
        return self

    @property
    def follows(self) -> str | None:
        return _as_id(self.previous_response_id)

    def said(self) -> list[Message]:
        return self._said

    def body_with(self, recall: Recall) -> dict[str, Any]:
        """The model's server is not given `previous_response_id`, since the prompt is whole."""
        # A reference that was written into the log could name another user's item.
        items = [item for item in recall.messages if item.get("type") != REFERENCE]
        given = self.instructions
        first = items[0].get("content") if items and items[0].get("role") == "system" else None
        if not (given and isinstance(first, str) and first.startswith(given)):
            return self.passed_on() | {"input": items}
        rest = first.removeprefix(given).strip()
        items[:1] = [items[0] | {"content": rest}] if rest else []
        return self.passed_on() | {"instructions": given, "input": items}

    def body_adding(self, block: str, *, last: bool) -> dict[str, Any]:
        sent = self.model_fields_set & {"input", "instructions", "previous_response_id"}
        body = self.passed_on() | {name: getattr(self, name) for name in sent}
        if isinstance(self.input, str):
            return body | {"input": _adding(block, self.input)}
        items = [{k: v for k, v in item.items() if k not in _NOT_SENT} for item in self.input]
        said = (item for item in items if item.get("type") in (None, "message"))
        asked = [item for item in said if item.get("role") == "user" and item.get("content")]
        for item in asked[-1:] if last else asked[:1]:
            item["content"] = _adding(block, item["content"])
        return body | {"input": items} if items else body


def _spelt_out(item: Item) -> Item:
    """A reference may leave out its type, and nothing but its id counts."""
    kind = item.get("type") or (REFERENCE if item.keys() - {"type"} == {"id"} else None)
    return {"type": REFERENCE, "id": item.get("id")} if kind == REFERENCE else item


def _adding(block: str, content: str | list[Item]) -> str | list[Item]:
    if isinstance(content, str):
        return f"{block}\n\n{content}" if block else content
    return [{"type": "input_text", "text": block}, *content] if block else content


def reply_in(answer: bytes) -> Message | None:
    """Returns None if the model failed, which this protocol may say with the status 200."""
    with expecting("response", "--llm-url"):
        response = settled(json.loads(answer))
        reply = _reply(response.get("id"), response["output"])
        return None if response.get("status") in ("failed", "cancelled") else reply


class StreamedResponse(StreamedReply):
    def __init__(self) -> None:
        super().__init__()
        self._id: object = None
        self._items: dict[int, Item] = {}

    def _read(self, data: bytes) -> None:
        match event := json.loads(data):
            case {"type": "response.output_item.done", "item": dict(item)}:
                self._items[event.get("output_index", len(self._items))] = item
            case {"type": "response.output_text.delta", "delta": str(piece)}:
                begun = {"type": "message", "role": "assistant", "content": ""}
                item = self._items.setdefault(event.get("output_index", 0), begun)
                extend(item, "content", piece)
            case {"type": "response.completed" | "response.incomplete", "response": dict(whole)}:
                self.finished, self._id = True, whole.get("id")
                # Some servers do not repeat the items at the end.
                self._items = dict(enumerate(whole.get("output") or ())) or self._items
            case {"type": "response.failed" | "error"} | {"error": dict()}:
                self.failed = True

    def _so_far(self) -> Message:
        return _reply(self._id, settled([self._items[n] for n in sorted(self._items)]))


def _reply(id: object, output: list[Item]) -> Message:
    """The reply has the id of its response, by which a later request may name it."""
    # Where the provider has run a tool itself, the call and its result are parts of the reply.
    answered = {item.get("call_id") for item in output if item["type"].endswith("_output")}
    pieces = [
        {"role": "assistant", "content": [{"type": "item", "item": item}]}
        if item.get("call_id", "") in answered or item["type"].endswith("_output")
        else item
        for item in output
    ]
    reply = convert.read_turns(pieces or [{"role": "assistant"}], "responses")[0]
    return reply.model_copy(update={"id": _as_id(id)})


def _as_id(id: object) -> str | None:
    """A gateway may pack so much into a response's id that it is no valid id of a message."""
    try:
        return checked(Id, id) if id else None
    except InvalidInput:
        return hashlib.blake2b(ascii(id).encode(), digest_size=16).hexdigest()
