"""A chat message, as users send it and as it comes back."""

import hashlib
import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from longrecall import limits
from longrecall.fields import FactText, Id, Metadata, Moment, Title, to_json

Role = Literal["system", "developer", "user", "assistant", "tool"]
Format = Literal["openai", "anthropic", "responses"]
INSTRUCTING_ROLES: tuple[Role, ...] = ("system", "developer")
OWN_FIELDS = {
    *("id", "timestamp", "session", "metadata"),
    *("superseded", "interrupted", "findable"),
    *("longrecall_facts", "longrecall_title", "longrecall_format", "longrecall_uncleaned"),
}
"""The fields that longrecall gives a meaning, and that no model is sent."""

FactKind = Literal["fact", "instruction"]
FactOrigin = Literal["said", "added", "extracted"]

ChatMessage = dict[str, Any]
"""A message as a chat completions API takes it: no id, timestamp or metadata."""
Part = dict[str, Any]
"""An item of a message's content, in any of the formats."""

TEXT_PARTS = ("text", "input_text", "output_text")
MEDIA_PARTS = {
    **dict.fromkeys(("image_url", "image", "input_image", "image_file"), "image"),
    **dict.fromkeys(("file", "document", "input_file"), "file"),
    **dict.fromkeys(("input_audio", "audio_url"), "audio"),
    **dict.fromkeys(("video_url", "input_video"), "video"),
    "computer_screenshot": "image",
}
"""What each of these types of part holds."""

_INLINE_REASONING = re.compile(
    r"\s*<(think|thinking|reasoning|thought)>.*?(?:</\1>\s*|\Z)"
    # Some chat templates write the opening tag themselves.
    r"|(?:(?!<think>).)*?\n</think>\n\s*",
    re.DOTALL,
)


def text_in(part: object) -> str | None:
    """Returns the text of a part that is text, or a document of text."""
    match part:
        case {"type": kind, "text": str(text)} if kind in TEXT_PARTS:
            return text
        case {"type": "document", "source": {"type": "text", "data": str(text)}}:
            return text
        case {"type": "document", "source": {"content": str(text)}}:
            return text
        case {"type": "document", "source": {"content": list(blocks)}} | {
            "type": "search_result",
            "content": list(blocks),
        }:
            return "\n".join(filter(None, map(text_in, blocks)))
    return None


def is_media(part: Part) -> bool:
    return part["type"] in MEDIA_PARTS and text_in(part) is None


class Function(BaseModel):
    model_config = ConfigDict(extra="allow")

    name: str
    arguments: str


class ToolCall(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: str
    type: str = "function"
    function: Function | None = None


class ExportedFact(BaseModel):
    """A fact that a person has added, pinned, edited or dismissed, as an export carries it."""

    model_config = ConfigDict(extra="forbid")

    text: FactText
    kind: FactKind = "fact"
    pinned: bool = False
    dismissed: bool = False
    said: FactText | None = Field(
        None, description="What it was found as in the message. Absent if it has no message."
    )


_ExportedFacts = Annotated[list[ExportedFact], Field(fail_fast=True, max_length=100)]
# Without fail_fast, every bad item of a long list would make an error of its own.
_ToolCalls = Annotated[list[ToolCall], Field(fail_fast=True)]


class Message(BaseModel):
    """An OpenAI chat message. Fields that are not named here are kept and given back."""

    model_config = ConfigDict(extra="allow", frozen=True)

    role: Role
    content: str | list[dict[str, Any]] | None = None
    name: str | None = Field(None, max_length=limits.ID_CHARACTERS)
    tool_calls: _ToolCalls | None = Field(None, max_length=limits.TOOL_CALLS)
    tool_call_id: str | None = None
    id: Id | None = Field(None, description="Unique within the user; made if absent.")
    timestamp: Moment | None = Field(None, description="ISO 8601 or Unix seconds; now if absent.")
    metadata: Metadata | None = None
    superseded: bool = Field(False, description="Replaced by an edit: exported, but in no window.")
    interrupted: bool = Field(False, description="An unfinished reply: exported, never recalled.")
    longrecall_facts: _ExportedFacts | None = Field(None, description="Written by an export.")
    longrecall_title: Title | None = Field(None, description="Gives its session this title.")
    longrecall_format: Format | None = Field(
        None, description="The format that it came in, where its parts do not show that."
    )
    longrecall_uncleaned: dict[str, Any] | None = Field(
        None, description="The fields that an import cleaned, as its file has them. Never stored."
    )
    findable: bool = Field(False, description="Superseded, but search and recall still find it.")

    @field_validator("content", mode="before")
    @classmethod
    def _check_content(cls, content: object) -> object:
        if not isinstance(content, str | list | None):
            raise ValueError("must be text, a list of parts, or null")
        for part in content if isinstance(content, list) else ():
            if not isinstance(part, dict) or not isinstance(part.get("type"), str):
                raise ValueError('each part must be an object with a "type"')
            if part["type"] == "text" and not isinstance(part.get("text"), str):
                raise ValueError('a part of type "text" needs a "text"')
        return content

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        if self.role == "tool" and self.tool_call_id is None:
            raise ValueError("a tool message needs the tool_call_id of the call that it answers")
        if self.tool_calls and self.role != "assistant":
            raise ValueError("only an assistant message can have tool_calls")
        if len(self.raw_text) > limits.TEXT_CHARACTERS:
            raise ValueError(f"the text is over {limits.TEXT_CHARACTERS:,} characters; split it")
        return self

    @property
    def parts(self) -> list[Part]:
        """The content, if that is a list."""
        return self.content if isinstance(self.content, list) else []

    @property
    def raw_text(self) -> str:
        """The content, or its text parts on a line each."""
        if isinstance(self.content, list):
            return "\n".join(text for text in map(text_in, self.content) if text is not None)
        return self.content or ""

    @property
    def text(self) -> str:
        """What was said: the text, without any reasoning that a reply opens with."""
        text = self.raw_text
        if self.role == "assistant" and "<" in text and (found := _INLINE_REASONING.match(text)):
            return text[found.end() :]
        return text

    @property
    def own_text(self) -> str:
        """The text without that of its documents, which are not the speaker's words."""
        said = [part for part in self.parts if part["type"] in TEXT_PARTS]
        return self.model_copy(update={"content": said}).text if self.parts else self.text

    @property
    def media(self) -> list[Any]:
        """Its images, sounds and files."""
        # A client moves its cache marks from turn to turn, so a part's source alone counts.
        return [p.get(p["type"]) or p.get("source", p) for p in self.parts if is_media(p)]

    @property
    def current(self) -> bool:
        """Whether it still belongs to the conversation."""
        return not (self.superseded or self.interrupted)

    @property
    def added_fact(self) -> ExportedFact | None:
        """The fact that this line of an export stands for, if it is no real message."""
        return next((fact for fact in self.longrecall_facts or () if fact.said is None), None)

    @property
    def recallable(self) -> bool:
        return (self.current or self.findable) and self.role not in INSTRUCTING_ROLES

    @property
    def content_hash(self) -> int:
        """A 63-bit hash of the role, text and tool ids, by which a resent message is recognised.

        Media count only where there is no text, since clients drop them from older turns.
        """
        calls = [call.id for call in self.tool_calls or ()]
        said = to_json([self.role, self.text.strip() or self.media or "", calls, self.tool_call_id])
        return int.from_bytes(hashlib.blake2b(said, digest_size=8).digest()) >> 1


class StoredMessage(Message):
    id: Id
    timestamp: Moment
    session: Id
    # What a log holds must be readable, whatever the limit was when it was written.
    tool_calls: _ToolCalls | None = None

    def to_line(self) -> str:
        """Returns the message as one line of an export."""
        return self.model_dump_json(exclude_unset=True) + "\n"


class SortKey(NamedTuple):
    """Where a message stands in its session."""

    time: int
    """Its timestamp, or later if it must follow a message that is dated ahead."""
    sequence: int
    """Rises with each message that its user stores."""


class Entry(NamedTuple):
    """A message as the log holds it."""

    sort_key: SortKey
    message: StoredMessage


def id_within(session: str, id: str) -> str:
    """Returns the id that an import gives a message whose own is taken in another session."""
    digest = hashlib.blake2b(session.encode(), digest_size=10).hexdigest()
    return f"{id[:200]}~{digest[:12]}"
