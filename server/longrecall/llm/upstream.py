"""The models' servers, which --llm-url and --anthropic-url name."""

import json
from collections.abc import AsyncIterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar

import httpx
from pydantic import SecretStr

from longrecall.errors import NotFound, SetupError, UpstreamError
from longrecall.formats.openai_chat import reply_in
from longrecall.messages import Message
from longrecall.settings import Settings

_TIMEOUT = httpx.Timeout(600, connect=10)


class Upstream:
    """It is sent our own key, and nothing of a caller's but what is given here."""

    flag: ClassVar[str]

    def __init__(self, url: str | None, key: SecretStr | None, model: str | None = None) -> None:
        if url and not url.startswith(("http://", "https://")):
            raise SetupError(f"{self.flag} must begin with http:// or https://.")
        # Azure's URLs end in a query, such as ?api-version=.
        base, _, self._query = (url or "").partition("?")
        self._url, self._model = base.rstrip("/"), model
        self._key = key.get_secret_value().strip() if key else ""

    def check(self) -> None:
        if not self._url:
            raise NotFound(f"Chat needs a language model. Start the server with {self.flag}.")

    def request(
        self,
        path: str,
        body: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
        query: bytes = b"",
    ) -> httpx.Request:
        if body and self._model and not body.get("model"):
            body = body | {"model": self._model}
        content = json.dumps(body).encode() if body else None
        return self.raw_request("POST" if body else "GET", path, content, headers or {}, query)

    def raw_request(
        self,
        method: str,
        path: str,
        content: bytes | AsyncIterable[bytes] | None,
        headers: dict[str, str],
        query: bytes = b"",
    ) -> httpx.Request:
        self.check()
        ours = {"content-type": "application/json", "user-agent": "longrecall"}
        headers = ours | self._own_headers() | headers
        url = httpx.URL(f"{self._url}/{path}")
        if self._query or query:
            params = httpx.QueryParams(query).merge(httpx.QueryParams(self._query))
            url = url.copy_with(params=params)
        timeout = {"timeout": _TIMEOUT.as_dict()}
        return httpx.Request(method, url, headers=headers, content=content, extensions=timeout)

    def without_key(self, body: bytes) -> bytes:
        """Removes our key from an error, since some servers quote a key that they refuse."""
        return body.replace(self._key.encode(), b"[key]") if len(self._key) >= 8 else body

    def _own_headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self._key}"} if self._key else {}


class Anthropic(Upstream):
    flag = "--anthropic-url"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.anthropic_url, settings.anthropic_api_key)
        # Anthropic's SDKs take a base URL without the version, and OpenAI's take one with it.
        self._url = self._url and self._url.removesuffix("/v1") + "/v1"

    def _own_headers(self) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": self._key} if self._key else {})


class Llm(Upstream):
    """An OpenAI-compatible server."""

    flag = "--llm-url"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.llm_url, settings.llm_api_key, settings.llm_model)
        self.summary_model = (settings.summary_model or self._model) if self._url else None

    def complete(self, body: dict[str, Any], seconds: float | None = None) -> Message:
        request = self.request("chat/completions", body)
        if seconds:
            request.extensions["timeout"] = httpx.Timeout(seconds).as_dict()
        with reaching(self):
            response = self._http.send(request)
        if not response.is_success:
            # Its own words may quote the prompt or the key.
            raise UpstreamError(
                f"The language model's server answered {response.status_code}. Check --llm-url, "
                "the model's name and LONGRECALL_LLM_API_KEY, or try again.",
                upstream_status=response.status_code,
            )
        return reply_in(response.content)

    def close(self) -> None:
        if "_http" in vars(self):
            self._http.close()

    @cached_property
    def _http(self) -> httpx.Client:
        return httpx.Client(limits=httpx.Limits(max_connections=None))


@contextmanager
def reaching(upstream: Upstream) -> Iterator[None]:
    try:
        yield
    except httpx.HTTPError as error:
        raise UpstreamError(
            f"The language model's server gave no whole answer ({type(error).__name__}). "
            f"Check {upstream.flag}, or try again."
        ) from None
