"""Encodes requests and decodes answers, without I/O, so that both clients can share it."""

import json
from collections.abc import Callable, Coroutine, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast, overload
from urllib.parse import quote, urlencode

import httpx
from pydantic_core import PydanticSerializationError, to_jsonable_python

from longrecall import errors, limits
from longrecall.client.address import Address
from longrecall.errors import InvalidInput, LongrecallError, TooLarge, Unavailable
from longrecall.fields import Id, checked

P = ParamSpec("P")
T = TypeVar("T")
Mode = TypeVar("Mode")

_CONNECT_SECONDS = 10
_PROBLEM_MEMBERS = ("type", "title", "status", "detail", "message", "code")


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    path: str
    read: Callable[[bytes], T]
    body: bytes | None = None
    query: Mapping[str, object] = field(default_factory=dict)
    repeatable: bool = True
    """Whether it is safe to send again when the server may already have carried it out."""
    waits_on_model: bool = False
    """If so, the answer has no time limit."""

    def request(self, address: Address, timeout: float | None) -> httpx.Request:
        query = urlencode({name: v for name, v in self.query.items() if v is not None})
        url = f"{address.url}{self.path}?{query}".removesuffix("?")
        key = f"Bearer {address.key}".encode()
        headers = {b"Authorization": key, b"Content-Type": b"application/json"}
        read = None if self.waits_on_model else timeout
        waits = {"timeout": {"connect": _CONNECT_SECONDS, "read": read, "write": timeout}}
        return httpx.Request(self.method, url, headers=headers, content=self.body, extensions=waits)

    def parse(self, answer: bytes) -> T:
        try:
            return self.read(answer)
        except ValueError:
            raise _foreign_answer(200) from None

    def parse_lines(self, lines: bytes) -> Iterator[T]:
        return map(self.parse, filter(None, lines.splitlines()))


def path(template: str, **ids: str) -> str:
    """Dots are escaped too, or httpx and proxies would take the id ".." for a step up."""
    for name, id in ids.items():
        ids[name] = quote(checked(Id, id, name), safe="").replace(".", "%2E")
    return "/v1" + template.format_map(ids)


def json_of(body: dict[str, Any], unchecked: dict[str, Any] | None = None) -> bytes:
    try:
        body = body | to_jsonable_python(unchecked or {})
        encoded = json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError, PydanticSerializationError) as error:
        raise InvalidInput(f"The request cannot be sent as JSON: {error}.") from None
    if len(encoded) > limits.BODY_BYTES:
        raise TooLarge(f"The body is over {limits.BODY_BYTES // 2**20} MiB. Send it in parts.")
    return encoded


def error_of(response: httpx.Response) -> LongrecallError:
    error = _from_problem(response.content) or _foreign_answer(response.status_code)
    if (seconds := response.headers.get("retry-after", "")).isdecimal():
        error.facts["retry_after"] = int(seconds)
    return error


def _from_problem(answer: bytes) -> LongrecallError | None:
    try:
        problem = json.loads(answer)
        kind, detail = getattr(errors, problem["code"], None), problem["detail"]
    except (ValueError, TypeError, KeyError):
        return None
    if not (isinstance(kind, type) and issubclass(kind, LongrecallError)):
        kind = LongrecallError
    return kind(detail, **{k: v for k, v in problem.items() if k not in _PROBLEM_MEMBERS})


def _foreign_answer(status: int) -> LongrecallError:
    if status == 413:
        return TooLarge("A proxy before the server refused the body's size. Raise its limit.")
    kind = Unavailable if status in (429, 502, 503, 504) else errors.SetupError
    return kind(f"The answer (HTTP {status}) is not a longrecall server's. Check the URL.")


class Blocking:
    """Marks a client whose verbs return their results."""


class Awaiting:
    """Marks a client whose verbs are awaited."""


class Caller(Generic[Mode]):
    _send: Callable[[Call[Any]], Any]
    """Returns the call's result or, in an `Awaiting` client, a coroutine that does."""

    def _call(self, method: str, path: str, read: Callable[[bytes], T], **more: Any) -> T:
        return cast(T, self._send(Call(method, path, read, **more)))


class Verb(Generic[P, T]):
    """Tells type checkers that the method returns a coroutine in an `Awaiting` client."""

    def __init__(self, method: Callable[Concatenate[Any, P], T]) -> None:
        self._method = method

    @overload
    def __get__(self, caller: Caller[Blocking], owner: type) -> Callable[P, T]: ...

    @overload
    def __get__(
        self, caller: Caller[Awaiting], owner: type
    ) -> Callable[P, Coroutine[Any, Any, T]]: ...

    def __get__(self, caller: Caller[Any], owner: type) -> Any:
        return self._method.__get__(caller, owner)
