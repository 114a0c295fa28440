"""The verbs of both clients. They check their arguments as `Memory` does."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, TypeVar, Unpack

from pydantic import BaseModel

from longrecall import changes, requests, results
from longrecall.changes import Content, SessionOrder
from longrecall.client.bodies import body_of, read_deleted, read_hits, read_keys, with_id
from longrecall.client.calls import Call, Caller, Mode, Verb, json_of, path
from longrecall.fields import checked
from longrecall.interface import Writable
from longrecall.messages import FactKind, StoredMessage

_USER = "/users/{user}"
_SESSION = "/users/{user}/sessions/{session}"
_MESSAGE = "/users/{user}/messages/{id}"

_Result = TypeVar("_Result", bound=BaseModel)


class Keyring(Caller[Mode]):
    def __init__(self, client: Caller[Mode]) -> None:
        self._send = client._send

    @Verb
    def create(
        self, user: str, *, read_only: bool = False, llm: bool = False, system: bool = False
    ) -> results.NewKey:
        """A key that is good for one user only."""
        body = body_of(changes.KeyRequest, user=user, read_only=read_only, llm=llm, system=system)
        return self._call(
            "POST", "/v1/keys", results.NewKey.model_validate_json, body=body, repeatable=False
        )

    @Verb
    def revoke(self, id: str) -> None:
        return self._call("DELETE", path("/keys/{key}", key=id), lambda _: None, repeatable=False)

    @Verb
    def list(self, user: str | None = None) -> list[results.Key]:
        return self._call("GET", "/v1/keys", read_keys, query={"user": user})


class FactList(Caller[Mode]):
    def __init__(self, client: Caller[Mode]) -> None:
        self._send = client._send

    @Verb
    def add(
        self, user: str, text: str, *, kind: FactKind = "fact", pinned: bool = False
    ) -> results.Fact:
        """Adds a fact that comes from no message. A pinned one is in every prompt with facts."""
        body = body_of(changes.FactRequest, text=text, kind=kind, pinned=pinned)
        target = path(f"{_USER}/facts", user=user)
        return self._call("POST", target, results.Fact.model_validate_json, body=body)

    @Verb
    def change(
        self,
        user: str,
        id: str,
        *,
        text: str | None = None,
        kind: FactKind | None = None,
        pinned: bool | None = None,
    ) -> results.Fact:
        """Changes what is given. The fact's messages stay as they are."""
        body = body_of(changes.FactChange, text=text, kind=kind, pinned=pinned)
        target = path(_USER + "/facts/{id}", user=user, id=id)
        return self._call("PATCH", target, results.Fact.model_validate_json, body=body)

    @Verb
    def dismiss(self, user: str, id: str) -> int:
        """Takes a fact out of every list and prompt for good. Returns 0 if there was none."""
        return self._call("DELETE", path(_USER + "/facts/{id}", user=user, id=id), read_deleted)

    @Verb
    def list(self, user: str, *, limit: int = 100, after: str | None = None) -> results.FactPage:
        """Returns a page of what is known of the user, in the order in which it was first said."""
        target, read = path(f"{_USER}/facts", user=user), results.FactPage.model_validate_json
        return self._call("GET", target, read, query={"limit": limit, "after": after})


class Verbs(Caller[Mode]):
    @property
    def facts(self) -> FactList[Mode]:
        return FactList(self)

    @property
    def keys(self) -> Keyring[Mode]:
        return Keyring(self)

    @Verb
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
    ) -> results.Added:
        """Stores all the messages or none. `wait` also waits for their embeddings.

        A message that was deleted stays deleted, unless `restore` is set.
        """
        fields = {"messages": messages, "replaces": replaces, "restore": restore, "epoch": epoch}
        request = checked(requests.AddRequest, fields)
        options = request.model_dump(exclude={"messages"}, exclude_defaults=True)
        body = json_of({"messages": list(map(with_id, request.messages))} | options)
        target = path(f"{_SESSION}/messages", user=user, session=session)
        read = results.Added.model_validate_json
        return self._call(
            "POST", target, read, body=body, query={"wait": wait or None}, waits_on_model=wait
        )

    @Verb
    def search(
        self, user: str, query: str, **options: Unpack[requests.SearchOptions]
    ) -> list[results.Hit]:
        """The best `top_k` messages, best first."""
        body = body_of(requests.SearchRequest, query=query, **options)
        return self._call("POST", path(f"{_USER}/search", user=user), read_hits, body=body)

    @Verb
    def recall(
        self, user: str, query: str | None = None, **options: Unpack[requests.RecallOptions]
    ) -> results.Recall:
        """A prompt that is ready to send, within the budget."""
        body = body_of(requests.RecallRequest, query=query, **options)
        target = path(f"{_USER}/recall", user=user)
        return self._call("POST", target, results.Recall.model_validate_json, body=body)

    @Verb
    def chat(
        self,
        user: str,
        session: str,
        message: str,
        *,
        model: str | None = None,
        query: str | None = None,
        **options: Unpack[requests.PromptOptions],
    ) -> results.Reply:
        """Stores the message, recalls, asks the language model, and stores its reply."""
        body = body_of(requests.ChatRequest, message=message, model=model, query=query, **options)
        target = path(f"{_SESSION}/chat", user=user, session=session)
        read = results.Reply.model_validate_json
        return self._call("POST", target, read, body=body, repeatable=False, waits_on_model=True)

    @Verb
    def users(
        self, *, limit: int = 100, after: str | None = None, query: str = ""
    ) -> results.UserPage:
        """Returns a page of the users whose id holds `query`, sorted by id."""
        return self._get(
            "/v1/users", results.UserPage, limit=limit, after=after, query=query or None
        )

    @Verb
    def sessions(
        self,
        user: str,
        *,
        limit: int = 100,
        after: str | None = None,
        query: str = "",
        order: SessionOrder = "id",
    ) -> results.SessionPage:
        """Returns a page of the sessions whose title or id holds each word of `query`."""
        target, page = path(f"{_USER}/sessions", user=user), results.SessionPage
        return self._get(target, page, limit=limit, after=after, query=query or None, order=order)

    @Verb
    def session(self, user: str, session: str) -> results.Session:
        return self._get(path(_SESSION, user=user, session=session), results.Session)

    @Verb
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
    ) -> results.MessagePage:
        """Returns a page, oldest first: the first, or the one that an argument names."""
        target = path(f"{_SESSION}/messages", user=user, session=session)
        place = {"after": after, "before": before, "around": around, "last": last or None}
        return self._get(target, results.MessagePage, limit=limit, **place)

    @Verb
    def message(self, user: str, id: str) -> StoredMessage:
        return self._get(path(_MESSAGE, user=user, id=id), StoredMessage)

    @Verb
    def correct(
        self,
        user: str,
        id: str,
        content: Content | None = None,
        *,
        metadata: dict[str, Any] | None = None,
        wait: bool = False,
    ) -> StoredMessage:
        """Changes one message in its place, and erases its old wording. None changes nothing."""
        given = {} if metadata is None else {"metadata": metadata}
        body = body_of(changes.Correction, content=content, **given)
        target, read = path(_MESSAGE, user=user, id=id), StoredMessage.model_validate_json
        return self._call(
            "PATCH", target, read, body=body, query={"wait": wait or None}, waits_on_model=wait
        )

    @Verb
    def mentions(self, user: str, query: str) -> results.Mentions:
        """Finds all that bears on a subject, for `forget`. It erases nothing."""
        body, read = (
            body_of(changes.ForgetRequest, query=query),
            results.Mentions.model_validate_json,
        )
        return self._call("POST", path(f"{_USER}/forget", user=user), read, body=body)

    @Verb
    def forget(self, user: str, ids: Sequence[str]) -> int:
        """Erases these messages, facts and titles, all or none. Returns how many there were."""
        body = body_of(changes.ForgetRequest, ids=ids)
        return self._call("POST", path(f"{_USER}/forget", user=user), read_deleted, body=body)

    @Verb
    def forget_user(self, user: str) -> int:
        """Erases a user, with their keys, and returns how many messages they had."""
        return self._call("DELETE", path(_USER, user=user), read_deleted)

    @Verb
    def forget_session(self, user: str, session: str) -> int:
        return self._call("DELETE", path(_SESSION, user=user, session=session), read_deleted)

    @Verb
    def forget_message(self, user: str, id: str) -> int:
        return self._call("DELETE", path(_MESSAGE, user=user, id=id), read_deleted)

    @Verb
    def set_ttl(
        self, user: str, session: str, ttl: timedelta | str | float | None
    ) -> results.Session:
        """Erases the session once it has gone unused for `ttl`. With None it is kept for good."""
        return self._change_session(user, session, ttl=ttl)

    @Verb
    def set_title(self, user: str, session: str, title: str | None) -> results.Session:
        """Erases the old title. No later write or import changes the new one."""
        return self._change_session(user, session, title=title)

    @Verb
    def progress(self, user: str) -> results.Progress:
        """How many of the user's messages are not embedded."""
        return self._get(path(f"{_USER}/progress", user=user), results.Progress)

    @Verb
    def status(self) -> results.Status:
        return self._get("/v1/status", results.Status)

    def _get(self, target: str, kind: type[_Result], /, **query: object) -> _Result:
        return self._call("GET", target, kind.model_validate_json, query=query)

    def _change_session(self, user: str, session: str, **fields: object) -> results.Session:
        target = path(_SESSION, user=user, session=session)
        body = body_of(changes.SessionChange, **fields)
        return self._call("PATCH", target, results.Session.model_validate_json, body=body)


def export(user: str) -> Call[StoredMessage]:
    """The call's `read` parses one line of the answer."""
    return Call("GET", path(f"{_USER}/export", user=user), StoredMessage.model_validate_json)
