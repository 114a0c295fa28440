"""What a caller may ask for."""

import json
from abc import ABC, abstractmethod
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal, Self, TypedDict, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from longrecall import limits
from longrecall.fields import Id, Metadata, Moment, Text, Zone
from longrecall.formats import convert, openai_chat
from longrecall.messages import Format, Message, Role
from longrecall.results import Recall
from longrecall.sizes import check_values

Strategy = Literal["recall", "full", "window", "truncate", "summary", "hybrid"]
Layout = Literal["chronological", "cache"]
Scope = Literal["user", "session"]
RecalledRole = Literal["user", "assistant", "tool"]
PageSize = Annotated[int, Field(ge=1, le=limits.PAGE)]

HYBRID_KEEPS = 15


def _check_fields(value: object) -> object:
    if isinstance(value, dict) and len(value) > limits.FIELDS:
        raise ValueError(f"there are over {limits.FIELDS:,} fields; send fewer")
    return value


def _check_tool_calls(messages: object) -> object:
    """Each becomes a model, which takes many times the memory of its JSON."""
    if isinstance(messages, list | tuple):
        lists = (each.get("tool_calls") for each in messages if isinstance(each, dict))
        if sum(len(calls) for calls in lists if isinstance(calls, list)) > limits.TOOL_CALLS:
            raise ValueError(f"there are over {limits.TOOL_CALLS:,} tool calls; send fewer at once")
    return messages


def _read_any_format(messages: object) -> object:
    if isinstance(messages, list | tuple) and len(messages) <= limits.BATCH_MESSAGES:
        return convert.to_stored(messages)
    return messages


class SentMessage(Message):
    """A message of a chat client, which may still use the role that "tool" has replaced."""

    role: Role | Literal["function"]  # type: ignore[assignment]


_M = TypeVar("_M", bound=Message)
_Messages = Annotated[
    list[Annotated[_M, BeforeValidator(_check_fields)]],
    Field(min_length=1, max_length=limits.BATCH_MESSAGES, fail_fast=True),
    BeforeValidator(_check_tool_calls),
]


class _Bounded(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _check_size(cls, fields: object) -> object:
        check_values(_check_fields(fields))
        return fields


class Request(_Bounded):
    # A misspelt filter must not be passed over in silence.
    model_config = ConfigDict(extra="forbid", frozen=True)

    def given(self) -> dict[str, Any]:
        """The fields that the caller set, as keyword arguments."""
        return {name: getattr(self, name) for name in self.model_fields_set}


class AddRequest(Request):
    messages: Annotated[_Messages[Message], BeforeValidator(_read_any_format)] = Field(
        description="OpenAI chat messages, Anthropic messages, or OpenAI Responses items."
    )
    replaces: Id | None = Field(
        None, description="Supersedes that message and the later ones of its session."
    )
    restore: bool = Field(False, description="Also stores the messages that were deleted.")
    epoch: str | None = Field(
        None,
        max_length=64,
        description='For a series of writes: "" in the first, then the `epoch` of its answer. '
        "If the user is erased in between, the next write is a 410.",
    )


class Lookup(Request):
    """The fields that search and recall share."""

    session: Id | None = Field(None, description="The conversation under way.")
    scope: Scope = Field("user", description="Look in all of the user's sessions, or in `session`.")
    now: Moment = Field(
        default_factory=lambda: datetime.now(UTC), description="The moment of asking."
    )
    timezone: Zone = Field("UTC", description="The user's clock, by its IANA name.")
    since: Moment | None = Field(None, description="Only messages at or after this moment.")
    until: Moment | None = Field(None, description="Only messages at or before this moment.")
    roles: list[RecalledRole] = Field(["user", "assistant"], min_length=1, max_length=limits.ROLES)
    metadata: Metadata | None = Field(
        None, description="Only messages with these values. A list means any of its items."
    )
    explain: bool = Field(False, description="Add each signal's share of a hit's score.")

    @model_validator(mode="after")
    def _check_filters(self) -> Self:
        if self.scope == "session" and self.session is None:
            raise ValueError('scope "session" needs a session')
        if self.since and self.until and self.since > self.until:
            raise ValueError("since is later than until")
        return self


class SearchRequest(Lookup):
    query: Text
    top_k: int = Field(10, ge=1, le=limits.TOP_K)


class RecallRequest(Lookup):
    query: Text | None = Field(None, description="By default the session's newest user text.")
    budget: int = Field(8000, ge=1, le=limits.BUDGET, description="Ceiling on the whole prompt.")
    recall_budget: int = Field(
        2000, ge=0, le=limits.BUDGET, description="The most that recalled passages may take."
    )
    fact_budget: int | None = Field(
        None,
        ge=0,
        le=limits.BUDGET,
        description='The most that facts may take: by default 500 for "recall", and else 0.',
    )
    system: Text | None = Field(None, description="By default the session's own system prompt.")
    strategy: Strategy = "recall"
    recent: int | None = Field(
        None, ge=0, le=limits.BUDGET, description="The most messages that stay verbatim."
    )
    top_k: int | None = Field(None, ge=0, le=limits.TOP_K, description="Most recalled passages.")
    layout: Layout = Field("chronological", description='"cache" puts what changes each turn last.')
    format: Format = Field("openai", description="The API that `messages` are written for.")
    image_tokens: int = Field(
        1000, ge=0, le=limits.BUDGET, description="What an image or other such part is charged."
    )
    summary_budget: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description="The most that a summary may take: by default 500, or a quarter of `budget`.",
    )
    fold_at: int | None = Field(
        None,
        ge=1,
        le=limits.BUDGET,
        description='"hybrid" folds at this many messages: by default 10 more than `recent`.',
    )
    fold_share: float = Field(
        0.9, gt=0, le=1, description='"hybrid" also folds at this share of `budget`.'
    )

    @model_validator(mode="after")
    def _check_fold(self) -> Self:
        kept = HYBRID_KEEPS if self.recent is None else self.recent
        if self.strategy == "hybrid" and self.fold_at and self.fold_at <= kept:
            raise ValueError(f"fold_at must be above the {kept} that a fold keeps; lower `recent`")
        return self


class ChatOptions(RecallRequest):
    """The fields of a recall, for a call whose path names the session."""

    store: bool = Field(True, description="With false it recalls, but stores nothing.")
    backfill: bool = Field(False, description="Also stores the history that the session lacks.")

    def _check_filters(self) -> Self:  # type: ignore[override]
        return self


class ModelRequest(_Bounded, ABC):
    """A request for a language model, in one of the protocols that the proxy speaks."""

    model_config = ConfigDict(extra="allow")

    format: ClassVar[Format]
    defining: ClassVar[tuple[str, ...]]
    """The fields that the model reads besides the messages."""

    longrecall: ChatOptions | None = Field(None, description="Recall fields. Not passed on.")

    @abstractmethod
    def said(self) -> list[Message]:
        """Returns its system prompt and messages, as the log would hold them."""

    @abstractmethod
    def body_with(self, recall: Recall) -> dict[str, Any]:
        """Returns the request for the model, with a prompt in place of the client's messages."""

    @abstractmethod
    def body_adding(self, block: str, *, last: bool) -> dict[str, Any]:
        """Returns the client's own request, with the block in its last or first question."""

    @property
    def follows(self) -> str | None:
        """The id of the reply that it continues, if the model's server holds the conversation."""
        return None

    def passed_on(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    def definitions(self) -> list[str]:
        given = filter(None, map(self.passed_on().get, self.defining))
        return [json.dumps(each, ensure_ascii=False) for each in given]


class CompletionRequest(ModelRequest):
    """An OpenAI chat completions request. Fields that are not named here are passed on."""

    format: ClassVar[Format] = "openai"
    defining: ClassVar = ("tools", "functions", "response_format")

    messages: _Messages[SentMessage]

    def said(self) -> list[Message]:
        return list(map(openai_chat.read, self.messages))

    def body_with(self, recall: Recall) -> dict[str, Any]:
        return openai_chat.body_with(self.passed_on(), recall.messages)

    def body_adding(self, block: str, *, last: bool) -> dict[str, Any]:
        return self.passed_on() | {"messages": openai_chat.adding(block, self.messages, last=last)}


class NextMessage(CompletionRequest):
    """A request whose message is known to be new, so it is never an edit of an earlier one."""


class ChatRequest(ChatOptions):
    message: Text = Field(min_length=1)
    model: Text | None = Field(None, description="By default the server's --llm-model.")

    def as_completion(self) -> NextMessage:
        options = self.given()
        said, model = (
            {"role": "user", "content": options.pop("message")},
            options.pop("model", None),
        )
        body = {"messages": [said], "longrecall": options}
        return NextMessage.model_validate(body | {"model": model} if model else body)


class _LookupOptions(TypedDict, total=False):
    scope: Scope
    now: datetime | str | float
    timezone: str
    since: datetime | str | float | None
    until: datetime | str | float | None
    roles: list[RecalledRole]
    metadata: dict[str, Any] | None
    explain: bool


class SearchOptions(_LookupOptions, total=False):
    """The fields of SearchRequest, as keyword arguments."""

    session: str | None
    top_k: int


class PromptOptions(_LookupOptions, total=False):
    """The fields of a recall whose session is named apart."""

    budget: int
    recall_budget: int
    fact_budget: int | None
    system: str | None
    strategy: Strategy
    recent: int | None
    top_k: int | None
    layout: Layout
    image_tokens: int
    summary_budget: int | None
    fold_at: int | None
    fold_share: float


class RecallOptions(PromptOptions, total=False):
    """The fields of RecallRequest, as keyword arguments."""

    session: str | None
    format: Format
