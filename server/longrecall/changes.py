"""The requests by which people manage a memory: its sessions, facts and keys."""

from pydantic import Field

from longrecall.fields import Duration, FactText, Id
from longrecall.messages import FactKind
from longrecall.requests import Request


class SessionChange(Request):
    ttl: Duration | None = Field(description='Such as "24h"; null keeps the session for good.')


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
