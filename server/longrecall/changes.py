"""The requests by which people manage a memory: its messages, sessions, facts and keys."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from longrecall import limits
from longrecall.fields import Duration, FactText, Id, Metadata, Title, checked
from longrecall.messages import FactKind, StoredMessage
from longrecall.requests import Request

SessionOrder = Literal["id", "recent"]
ListQuery = Annotated[str, Field(max_length=limits.TITLE_CHARACTERS)]
Content = str | Annotated[list[dict[str, Any]], Field(fail_fast=True)]
Subject = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.SUBJECT_CHARACTERS),
]
Ids = Annotated[list[Id], Field(fail_fast=True, max_length=limits.FORGOTTEN_IDS)]

# In these fields providers repeat a reply's wording, or what led to it.
_OF_THE_WORDING = {"refusal", "annotations", "audio", "parsed"}
_REASONING = {"reasoning", "reasoning_content", "reasoning_details", "thinking_blocks"}


class Correction(Request):
    """A field that is absent stays as it is."""

    content: Content | None = Field(None, description="Text, or a list of parts.")
    metadata: Metadata | None = Field(None, description="Replaces all of it. Null takes it away.")

    @model_validator(mode="after")
    def _check_given(self) -> Self:
        if self.content is None and "metadata" not in self.model_fields_set:
            raise ValueError("give content, metadata or both; DELETE erases a message")
        return self

    def applied_to(self, message: StoredMessage) -> StoredMessage:
        fields = message.model_dump(exclude_unset=True)
        if self.content not in (None, message.content):
            # A provider wants the reasoning behind a tool call sent back with it.
            stale = _OF_THE_WORDING if message.tool_calls else _OF_THE_WORDING | _REASONING
            fields = {name: value for name, value in fields.items() if name not in stale}
            fields["content"] = self.content
        if self.metadata:
            fields["metadata"] = self.metadata
        elif "metadata" in self.model_fields_set:
            fields.pop("metadata", None)
        return checked(StoredMessage, fields)


class ForgetRequest(Request):
    """With `query` it only shows what would go. With `ids` it erases."""

    query: Subject | None = Field(None, description='The subject, such as "my divorce".')
    ids: Ids | None = Field(None, description="The matches and facts to erase.")

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if (self.query is None) == (self.ids is None):
            raise ValueError("give query to see what bears on a subject, or ids to erase, not both")
        return self


class SessionChange(Request):
    """A field that is absent stays as it is."""

    title: Title | None = Field(None, description="Null takes the title away.")
    ttl: Duration | None = Field(None, description='Such as "24h"; null keeps it for good.')


class FactRequest(Request):
    text: FactText
    kind: FactKind = "fact"
    pinned: bool = False


class FactChange(Request):
    text: FactText | None = None
    kind: FactKind | None = None
    pinned: bool | None = None


class KeyRequest(Request):
    user: Id
    read_only: bool = False
    llm: bool = False
    system: bool = False
