"""The OpenAI-compatible server that --llm-url names."""

import json
from collections.abc import Iterator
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
        self._url = (settings.llm_url or "").rstrip("/")
        self._key = settings.llm_api_key.get_secret_value().strip() if settings.llm_api_key else ""
        self._model = settings.llm_model
        self.summary_model = (settings.summary_model or self._model) if self._url else None

    def check(self) -> None:
        if not self._url:
            raise NotFound("Chat needs a language model. Start the server with --llm-url.")

    def request(self, path: str, body: dict[str, Any] | None = None) -> httpx.Request:
        """Builds a request that holds nothing of the caller's own but `body`."""
        self.check()
        headers = {"Content-Type": "application/json", "User-Agent": "longrecall"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        if body and self._model and not body.get("model"):
            body = body | {"model": self._model}
        return httpx.Request(
            "POST" if body else "GET",
            f"{self._url}/{path}",
            headers=headers,
            content=json.dumps(body) if body else None,
            extensions={"timeout": _TIMEOUT.as_dict()},
        )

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
