"""A request as a plain value, so that one description serves both clients."""

import functools
import json
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload
from urllib.parse import quote, urlencode

import httpcore

from longrecall import errors, limits
from longrecall.client.address import Address
from longrecall.errors import InvalidInput, LongrecallError, TooLarge, Unavailable
from longrecall.fields import Id, checked

P = ParamSpec("P")
T = TypeVar("T")
Mode = TypeVar("Mode")

_CONNECT_SECONDS = 10
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 60.0
_PROBLEM_MEMBERS = ("type", "title", "status", "detail", "message", "code")


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    path: str
    read: Callable[[bytes], T]
    body: bytes | None = None
    query: Mapping[str, object] = field(default_factory=dict)
    repeatable: bool = True
    """Whether it may be sent again when it is not known to have failed."""
    patient: bool = False
    """Whether it waits on a model, and so has no time limit."""

    def to(self, address: Address, timeout: float | None) -> dict[str, Any]:
        """The arguments of httpcore's `request`, which leaves the path as it is."""
        query = urlencode({name: v for name, v in self.query.items() if v is not None})
        waits = {"read": None if self.patient else timeout, "write": timeout}
        return {
            "method": self.method,
            "url": f"{address.url}{self.path}?{query}".removesuffix("?"),
            "headers": {
                b"Host": address.url.split("/")[2].encode(),
                b"Authorization": f"Bearer {address.key}".encode(),
                b"Content-Type": b"application/json",
            },
            "content": self.body,
            "extensions": {"timeout": {"connect": _CONNECT_SECONDS} | waits},
        }

    def result(self, response: httpcore.Response) -> T:
        if response.status >= 300:
            raise error_of(response)
        return self.parse(response.content)

    def parse(self, answer: bytes) -> T:
        try:
            return self.read(answer)
        except ValueError:
            raise _not_ours(200) from None

    def pause(self, attempt: int, error: Unavailable) -> float | None:
        """How long to wait before it is sent again. None if it must not be."""
        unsent = isinstance(error.__cause__, httpcore.ConnectError | httpcore.ConnectTimeout)
        pause: float = error.facts.get("retry_after", _FIRST_PAUSE * 2**attempt)
        return pause if (self.repeatable or unsent) and pause <= _LONGEST_PAUSE else None


def path(template: str, **ids: str) -> str:
    """Dots are escaped too, or a proxy would take the id ".." for a step up."""
    for name, id in ids.items():
        ids[name] = quote(checked(Id, id, name), safe="").replace(".", "%2E")
    return "/v1" + template.format_map(ids)


def json_of(body: object) -> bytes:
    try:
        encoded = json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"The request cannot be sent as JSON: {error}.") from None
    if len(encoded) > limits.BODY_BYTES:
        raise TooLarge(f"The body is over {limits.BODY_BYTES // 2**20} MiB. Send it in parts.")
    return encoded


def error_of(response: httpcore.Response) -> LongrecallError:
    error = _from_problem(response.content) or _not_ours(response.status)
    for name, value in response.headers:
        if name.lower() == b"retry-after" and value.isdigit():
            error.facts["retry_after"] = int(value)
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


def _not_ours(status: int) -> LongrecallError:
    if status == 413:
        return TooLarge("A proxy before the server refused the body's size. Raise its limit.")
    kind = Unavailable if status in (429, 502, 503, 504) else errors.SetupError
    return kind(f"The answer (HTTP {status}) is not a longrecall server's. Check the URL.")


class Blocking:
    """The mode in which a verb returns its result."""


class Awaiting:
    """The mode in which a verb is awaited."""


class Caller(Generic[Mode]):
    def _send(self, call: Call[Any]) -> Any:
        raise NotImplementedError


class Verb(Generic[P, T]):
    """Makes a method that describes a call into one that sends it, in its client's mode."""

    def __init__(self, describe: Callable[Concatenate[Any, P], Call[T]]) -> None:
        @functools.wraps(describe)
        def send(caller: Caller[Any], /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return caller._send(describe(caller, *args, **kwargs))

        self._method = send

    @overload
    def __get__(self, caller: Caller[Blocking], owner: type) -> Callable[P, T]: ...

    @overload
    def __get__(
        self, caller: Caller[Awaiting], owner: type
    ) -> Callable[P, Coroutine[Any, Any, T]]: ...

    def __get__(self, caller: Caller[Any], owner: type) -> Any:
        return self._method.__get__(caller, owner)
