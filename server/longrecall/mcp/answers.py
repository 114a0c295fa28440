"""What the tools answer."""

from pydantic import BaseModel, Field

from longrecall.messages import FactKind, FactOrigin

KINDS = "An 'instruction' says how the user always wants to be answered."


class Remembered(BaseModel):
    id: str


class RecalledMessage(BaseModel):
    id: str
    time: str
    speaker: str
    text: str


class KnownFact(BaseModel):
    id: str
    time: str
    kind: FactKind = Field(description=KINDS)
    origin: FactOrigin = Field(description="Only 'said' is the user's own words, verbatim.")
    pinned: bool
    text: str
    sources: list[str] = Field(description="The ids of the messages that it comes from.")


class KnownFacts(BaseModel):
    facts: list[KnownFact] = Field(description="Oldest first: a later one may correct it.")
    next: str | None = Field(description="If it is not null, pass it as `after` for more.")


class Recalled(BaseModel):
    now: str
    facts: list[KnownFact] = Field(description="Oldest first: a later one may correct it.")
    confidence: float = Field(description="From 0 to 1: how likely the messages bear on the query.")
    messages: list[RecalledMessage] = Field(description="Oldest first: a later one may correct it.")


class Mentioned(BaseModel):
    messages: list[RecalledMessage] = Field(description="The surest, with session titles.")
    facts: list[KnownFact]
    further_ids: list[str] = Field(description="Of the messages and facts that are not shown.")


class Forgotten(BaseModel):
    deleted: int
