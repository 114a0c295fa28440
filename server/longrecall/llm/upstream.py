"""The OpenAI-compatible server that --llm-url names."""

import json
from collections.abc import AsyncIterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import httpx

from longrecall.errors import NotFound, SetupError, UpstreamError
from longrecall.formats.openai_chat import reply_in
from longrecall.messages import Message
from longrecall.settings import Settings

_TIMEOUT = httpx.Timeout(600, connect=10)


class Llm:
    def __init__(self, settings: Settings) -> None:
        if settings.llm_url and not settings.llm_url.startswith(("http://", "https://")):
            raise SetupError("--llm-url must be like https://api.openai.com/v1.")
        self._url = settings.llm_url or ""
        self._key = settings.llm_api_key.get_secret_value().strip() if settings.llm_api_key else ""
        self._model = settings.llm_model
        self.summary_model = (settings.summary_model or self._model) if self._url else None

    def check(self) -> None:
        if not self._url:
            raise NotFound("Chat needs a language model. Start the server with --llm-url.")

    def request(self, path: str, body: dict[str, Any] | None = None) -> httpx.Request:
        """Builds a request that holds nothing of the caller's own but `body`."""
        if body and self._model and not body.get("model"):
            body = body | {"model": self._model}
        content = json.dumps(body).encode() if body else None
        return self.raw_request("POST" if body else "GET", path, content, {})

    def raw_request(
        self,
        method: str,
        path: str,
        content: bytes | AsyncIterable[bytes] | None,
        headers: dict[str, str],
        query: bytes = b"",
    ) -> httpx.Request:
        self.check()
        headers = {"content-type": "application/json", "user-agent": "longrecall"} | headers
        if self._key:
            headers["authorization"] = f"Bearer {self._key}"
        # Azure's URLs end in a query, such as ?api-version=.
        base, _, own_query = self._url.partition("?")
        url = httpx.URL(f"{base.rstrip('/')}/{path}")
        if own_query or query:
            params = httpx.QueryParams(query).merge(httpx.QueryParams(own_query))
            url = url.copy_with(params=params)
        timeout = {"timeout": _TIMEOUT.as_dict()}
        return httpx.Request(method, url, headers=headers, content=content, extensions=timeout)

    def complete(self, body: dict[str, Any], seconds: float | None = None) -> Message:
        request = self.request("chat/completions", body)
        if seconds:
            request.extensions["timeout"] = httpx.Timeout(seconds).as_dict()
        with reaching():
            response = self._http.send(request)
        if not response.is_success:
            # Its own words may quote the prompt or the key.
            raise UpstreamError(
                f"The language model's server answered {response.status_code}. Check --llm-url, "
                "the model's name and LONGRECALL_LLM_API_KEY, or try again.",
                upstream_status=response.status_code,
            )
        return reply_in(response.content)

    def without_key(self, body: bytes) -> bytes:
        """Removes our key from an error, since some servers quote a key that they refuse."""
        return body.replace(self._key.encode(), b"[key]") if len(self._key) >= 8 else body

    def close(self) -> None:
        if "_http" in vars(self):
            self._http.close()

    @cached_property
    def _http(self) -> httpx.Client:
        return httpx.Client(limits=httpx.Limits(max_connections=None))


@contextmanager
def reaching() -> Iterator[None]:
    try:
        yield
    except httpx.HTTPError as error:
        raise UpstreamError(
            f"The language model's server gave no whole answer ({type(error).__name__}). "
            "Check --llm-url, or try again."
        ) from None
