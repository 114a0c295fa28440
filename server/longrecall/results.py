"""What the verbs answer, in process and over HTTP alike."""

import operator
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from longrecall.fields import Duration, ExactMoment
from longrecall.messages import ChatMessage, FactKind, FactOrigin, Role, StoredMessage


class Added(BaseModel):
    ids: list[str] = Field(
        description="One for each message, in order. Anthropic tool results each have their own."
    )
    duplicates: int = Field(description="How many of them had been stored before.")
    deleted: int = Field(0, description="How many duplicates stay deleted. Absent if none.")
    epoch: str | None = Field(None, description="Present if the request had an `epoch`.")


class Hit(BaseModel):
    id: str
    session: str
    role: Role
    name: str | None
    timestamp: ExactMoment
    text: str = Field(description="The message's text, or one unbroken passage of it.")
    excerpt: bool
    score: float
    metadata: dict[str, Any] | None = Field(None, description="Its message's.")
    explain: dict[str, float] | None = Field(
        None,
        description="Each signal's share of the score.",
        exclude_if=partial(operator.is_, None),
    )


class Hits(BaseModel):
    hits: list[Hit]


class Fact(BaseModel):
    id: str
    text: str
    kind: FactKind
    origin: FactOrigin = Field(description="The user's own words, the API's, or a model's.")
    sources: list[str] = Field(description="Ids of the messages that it comes from.")
    timestamp: ExactMoment
    pinned: bool


class FactPage(BaseModel):
    facts: list[Fact]
    next: str | None


class Mentions(BaseModel):
    matches: list[Hit] = Field(description="Messages and session titles, the surest first.")
    facts: list[Fact]

    @property
    def ids(self) -> list[str]:
        """Those of all the matches and facts, for `forget`."""
        return [hit.id for hit in self.matches] + [fact.id for fact in self.facts]


class Recall(BaseModel):
    messages: list[ChatMessage] = Field(description="Ready for a chat completions API.")
    system: str | list[dict[str, Any]] | None = Field(
        None,
        description='With the format "anthropic", the system prompt. Absent if there is none.',
        exclude_if=partial(operator.is_, None),
    )
    tokens: int
    budget: int
    prefix_tokens: int = Field(description="Of the messages ahead of the recalled block's place.")
    context: str = Field(description="The facts and the recalled passages, as one text.")
    facts: list[Fact] = Field([], description="Those that stand in `messages`.")
    recalled: list[Hit] = Field(description="In time order.")
    recent: list[str] = Field(description="Ids of the messages shown as turns.")
    cut: list[str] = Field(description="Ids of those among them that were shortened.")
    summary: str | None
    omitted: int = Field(description="Messages of this session that are not shown verbatim.")
    confidence: float = Field(description="How likely the recalled passages bear on the query.")
    pending: int = Field(description="This user's messages that only their words can find so far.")


class Reply(BaseModel):
    reply: str
    tokens: int = Field(description="Of the prompt that the model was sent.")
    id: str | None = Field(description="Null if it was not stored.")
    recalled: list[Hit]


class MessagePage(BaseModel):
    messages: list[StoredMessage]
    next: str | None
    previous: str | None = Field(None, description="Pass it as `before` for earlier messages.")


class User(BaseModel):
    id: str
    messages: int
    pending: int = Field(description="Messages not yet embedded.")


class UserPage(BaseModel):
    users: list[User]
    next: str | None


class Session(BaseModel):
    id: str
    title: str | None = None
    messages: int
    first: ExactMoment | None = Field(description="The earliest message's timestamp.")
    last: ExactMoment | None = Field(description="The latest message's timestamp.")
    ttl: Duration | None
    expires: ExactMoment | None = Field(description="When it is erased, unless it is used before.")


class SessionPage(BaseModel):
    sessions: list[Session]
    next: str | None


class Deleted(BaseModel):
    deleted: int = Field(description="How many messages, facts or titles went.")


class Key(BaseModel):
    id: str
    user: str
    read_only: bool
    llm: bool = Field(description="May use the chat calls, and so spend the LLM account.")
    system: bool = Field(description="May write system and developer messages.")
    created: ExactMoment


class NewKey(Key):
    secret: str = Field(description="Shown only now: the log keeps its hash.")


class Identity(BaseModel):
    admin: bool
    user: str | None = Field(description="The user that the key is bound to.")
    read_only: bool


class Keys(BaseModel):
    keys: list[Key]


class Progress(BaseModel):
    messages: int = Field(0, description="How many this user has stored.")
    pending: int = Field(description="This user's messages that are waiting to be embedded.")
    failed: int = Field(description="Those that the model failed on; their words find them.")
    stalled: str | None = Field(None, description="Why they cannot be embedded now, if so.")


class Status(BaseModel):
    pending: int = Field(description="Messages not yet embedded.")
    failed: int = Field(description="Messages that the model failed on; their words find them.")
    erasing: int = Field(description="Deletions whose traces are still being wiped from the disk.")
    users: int
    messages: int
    model: str
    version: str
