"""What a caller may ask for."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import BaseModel, ConfigDict, Field, model_validator

from longrecall import limits
from longrecall.fields import Duration, Id, Metadata, Moment, Text, Zone
from longrecall.messages import Message

Strategy = Literal["recall", "full", "window", "truncate", "summary", "hybrid"]
Layout = Literal["chronological", "cache"]
Scope = Literal["user", "session"]
RecalledRole = Literal["user", "assistant", "tool"]
PageSize = Annotated[int, Field(ge=1, le=limits.PAGE)]


class Request(BaseModel):
    # A misspelt filter must not be passed over in silence.
    model_config = ConfigDict(extra="forbid", frozen=True)

    def given(self) -> dict[str, Any]:
        """The fields that the caller set, as keyword arguments."""
        return {name: getattr(self, name) for name in self.model_fields_set}


class AddRequest(Request):
    messages: list[Message] = Field(min_length=1, max_length=limits.BATCH_MESSAGES)
    replaces: Id | None = Field(
        None, description="Supersedes that message and the later ones of its session."
    )


class SessionChange(Request):
    ttl: Duration | None = Field(description='Such as "24h"; null keeps the session for good.')


class KeyRequest(Request):
    user: Id
    read_only: bool = False
    llm: bool = False
    system: bool = False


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
    roles: list[RecalledRole] = Field(["user", "assistant"], min_length=1)
    metadata: Metadata | None = Field(None, description="Only messages with these very values.")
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
    system: Text | None = Field(None, description="By default the session's own system prompt.")
    strategy: Strategy = "recall"
    recent: int | None = Field(
        None, ge=0, le=limits.BUDGET, description="How many of the newest messages stay verbatim."
    )
    top_k: int | None = Field(None, ge=0, le=limits.TOP_K, description="Most recalled passages.")
    layout: Layout = "chronological"


class SearchOptions(TypedDict, total=False):
    """The fields of SearchRequest, as keyword arguments."""

    session: str | None
    scope: Scope
    now: datetime | str | float
    timezone: str
    since: datetime | str | float | None
    until: datetime | str | float | None
    roles: list[RecalledRole]
    metadata: dict[str, Any] | None
    explain: bool
    top_k: int


class RecallOptions(SearchOptions, total=False):
    """The fields of RecallRequest, as keyword arguments."""

    budget: int
    recall_budget: int
    system: str | None
    strategy: Strategy
    recent: int | None
    layout: Layout
