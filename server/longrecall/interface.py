"""The verbs that `Client` and `Memory` share, for code that works with either."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, Protocol, Unpack

from pydantic import BaseModel

from longrecall import results
from longrecall.changes import Content, SessionOrder
from longrecall.messages import FactKind, Message, StoredMessage
from longrecall.requests import PromptOptions, RecallOptions, SearchOptions

Writable = Message | Mapping[str, Any] | BaseModel
"""A message to store: ours, a dict, or an object of the OpenAI or Anthropic SDK."""


class KeyVerbs(Protocol):
    def create(
        self, user: str, *, read_only: bool = False, llm: bool = False, system: bool = False
    ) -> results.NewKey: ...
    def revoke(self, id: str) -> None: ...
    def list(self, user: str | None = None) -> list[results.Key]: ...


class FactVerbs(Protocol):
    def add(
        self, user: str, text: str, *, kind: FactKind = "fact", pinned: bool = False
    ) -> results.Fact: ...
    def change(
        self,
        user: str,
        id: str,
        *,
        text: str | None = None,
        kind: FactKind | None = None,
        pinned: bool | None = None,
    ) -> results.Fact: ...
    def dismiss(self, user: str, id: str) -> int: ...
    def list(
        self, user: str, *, limit: int = 100, after: str | None = None
    ) -> results.FactPage: ...


class MemoryVerbs(Protocol):
    @property
    def facts(self) -> FactVerbs: ...
    @property
    def keys(self) -> KeyVerbs: ...
    def add(
        self,
        user: str,
        session: str,
        messages: Sequence[Writable],
        *,
        replaces: str | None = None,
        restore: bool = False,
        epoch: str | None = None,
        wait: bool = False,
    ) -> results.Added: ...
    def search(
        self, user: str, query: str, **options: Unpack[SearchOptions]
    ) -> list[results.Hit]: ...
    def recall(
        self, user: str, query: str | None = None, **options: Unpack[RecallOptions]
    ) -> results.Recall: ...
    def chat(
        self,
        user: str,
        session: str,
        message: str,
        *,
        model: str | None = None,
        query: str | None = None,
        **options: Unpack[PromptOptions],
    ) -> results.Reply: ...
    def users(
        self, *, limit: int = 100, after: str | None = None, query: str = ""
    ) -> results.UserPage: ...
    def sessions(
        self,
        user: str,
        *,
        limit: int = 100,
        after: str | None = None,
        query: str = "",
        order: SessionOrder = "id",
    ) -> results.SessionPage: ...
    def session(self, user: str, session: str) -> results.Session: ...
    def messages(
        self,
        user: str,
        session: str,
        *,
        limit: int = 100,
        after: str | None = None,
        before: str | None = None,
        around: str | None = None,
        last: bool = False,
    ) -> results.MessagePage: ...
    def message(self, user: str, id: str) -> StoredMessage: ...
    def export(self, user: str) -> Iterator[StoredMessage]: ...
    def correct(
        self,
        user: str,
        id: str,
        content: Content | None = None,
        *,
        metadata: dict[str, Any] | None = None,
        wait: bool = False,
    ) -> StoredMessage: ...
    def mentions(self, user: str, query: str) -> results.Mentions: ...
    def forget(self, user: str, ids: Sequence[str]) -> int: ...
    def forget_user(self, user: str) -> int: ...
    def forget_session(self, user: str, session: str) -> int: ...
    def forget_message(self, user: str, id: str) -> int: ...
    def set_ttl(
        self, user: str, session: str, ttl: timedelta | str | float | None
    ) -> results.Session: ...
    def set_title(self, user: str, session: str, title: str | None) -> results.Session: ...
    def progress(self, user: str) -> results.Progress: ...
    def status(self) -> results.Status: ...
