"""Asks the language model for a text, from a background job."""

import threading
from concurrent.futures import Future, wait
from typing import Any

from longrecall.errors import UpstreamError
from longrecall.llm.upstream import Llm
from longrecall.messages import ChatMessage

_CALL_SECONDS = 120


def ask(
    llm: Llm, model: str | None, prompt: list[ChatMessage], max_tokens: int, stop: threading.Event
) -> str:
    """Calls the model in a thread that can be left behind, so that it cannot hold up a stop."""
    answer = Future[str]()

    def call() -> None:
        try:
            answer.set_result(_complete(llm, {"model": model, "messages": prompt}, max_tokens))
        except Exception as error:  # noqa: BLE001 (raised again in the job's thread)
            answer.set_exception(error)

    threading.Thread(target=call, name="Model call", daemon=True).start()
    while not (answer.done() or stop.is_set()):
        wait([answer], timeout=0.1)
    if not answer.done():
        raise UpstreamError(f"The model {model} has not answered.")
    if not answer.result():
        raise UpstreamError(f"The model {model} answered with no text.", upstream_status=200)
    return answer.result()


def _complete(llm: Llm, body: dict[str, Any], max_tokens: int) -> str:
    """Small models ramble unless capped. Reasoning models refuse a cap, or think it away."""
    try:
        if text := llm.complete(body | {"max_tokens": max_tokens}, _CALL_SECONDS).text.strip():
            return text
    except UpstreamError as error:
        if error.facts.get("upstream_status") != 400:
            raise
    return llm.complete(body, _CALL_SECONDS).text.strip()
