"""The requests by which people manage a memory: its sessions, facts and keys."""

from typing import Annotated, Literal

from pydantic import Field

from longrecall import limits
from longrecall.fields import Duration, FactText, Id, Title
from longrecall.messages import FactKind
from longrecall.requests import Request

SessionOrder = Literal["id", "recent"]
ListQuery = Annotated[str, Field(max_length=limits.TITLE_CHARACTERS)]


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
