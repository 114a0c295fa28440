"""Reads the model's reply from a completion, whole or streamed."""

import json
from collections import defaultdict
from contextlib import suppress
from typing import Any

from longrecall.errors import UpstreamError
from longrecall.messages import Message

_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


def reply_in(completion: bytes) -> Message:
    try:
        return _reply(json.loads(completion)["choices"][0]["message"])
    except _MALFORMED:
        raise UpstreamError(
            "The answer of the language model's server is no chat completion. Check --llm-url."
        ) from None


class StreamedReply:
    """Gathers the first choice from server-sent events."""

    def __init__(self) -> None:
        self.finished = False
        self.failed = False
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._calls: list[dict[str, Any]] = []
        self._by_index: dict[int | None, dict[str, Any]] = {}

    def read(self, line: bytes) -> None:
        if self.finished or self.failed or not line.startswith(b"data:"):
            return
        data = line.removeprefix(b"data:").strip()
        self.finished = data == b"[DONE]"
        with suppress(*_MALFORMED):
            event = json.loads(data)
            self.failed = bool(event.get("error"))
            for choice in event["choices"]:
                if not choice.get("index"):
                    self._add(choice.get("delta") or {})
                    self.failed |= choice.get("finish_reason") == "error"
                    self.finished = bool(choice.get("finish_reason")) and not self.failed

    def message(self) -> Message | None:
        """Returns what has come so far, marked as interrupted unless it is complete."""
        fields: dict[str, Any] = {name: "".join(parts) for name, parts in self._texts.items()}
        fields["tool_calls"] = [
            {"id": call["id"], "type": "function", "function": function}
            for call in self._calls
            for function in [{"name": call["name"], "arguments": "".join(call["arguments"])}]
        ]
        with suppress(*_MALFORMED):
            if self.finished:
                return _reply(fields)
            if any(fields.values()):
                return _reply(fields).model_copy(update={"interrupted": True})
        return None

    def _add(self, delta: dict[str, Any]) -> None:
        for name in "content", "refusal":
            if isinstance(delta.get(name), str):
                self._texts[name].append(delta[name])
        for part in delta.get("tool_calls") or ():
            call, id = self._by_index.get(part.get("index")), part.get("id")
            # Some servers number every call 0, and tell them apart by their ids.
            if call is None or (id and id != call["id"]):
                call = {"id": id or "", "name": "", "arguments": []}
                self._by_index[part.get("index")] = call
                self._calls.append(call)
            function = part.get("function") or {}
            call["name"] += function.get("name") or ""
            call["arguments"].append(function.get("arguments") or "")


def _reply(fields: dict[str, Any]) -> Message:
    kept = {name: fields[name] for name in ("refusal", "tool_calls") if fields.get(name)}
    text = json.dumps(kept | {"content": fields.get("content")}, ensure_ascii=False)
    # A stream may split a character's two halves between events, or end after the first.
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return Message(role="assistant", **json.loads(whole))
