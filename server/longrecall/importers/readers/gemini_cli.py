"""Gemini CLI's sessions, in ~/.gemini/tmp: one JSON object, or a header and a line per change."""

import re
from typing import Any

from longrecall.importers.cleaning import elements, joined, texts_of
from longrecall.importers.conversation import NOT_SAID, SUBAGENT, TOOL_USE, Fields, Skipped, items
from longrecall.importers.ids import digest
from longrecall.importers.transcript import Transcripts

_INJECTED = elements("session_context|state_snapshot|hook_context")
_NOTICE = re.compile(
    r"This is the Gemini CLI\. We are setting up the context|System: Please continue\.$"
    r"|Got it\. Thanks for the (additional )?context!$"
    r"|Here is (the user's editor context|a summary of changes)"
    r"|/\w+( \S+)?$"
)
_REFERENCED_FILES = "--- Content from referenced files ---"


def fits(line: Fields) -> bool:
    match line:
        case {"sessionId": _, "projectHash": _}:
            return True
        case {"sessionId": _, "messages": [{"type": "user"} as first, *_]}:
            return "role" not in first
    return False


class Reader:
    def __init__(self, transcripts: Transcripts) -> None:
        self._transcripts = transcripts
        self._session = ""
        self._subagent = False
        self._ids: dict[str, str] = {}
        """The id of each message that was kept, by the log's own."""

    def __call__(self, location: str, line: Any) -> None:
        match line:
            case {"$rewindTo": str(id)}:
                self._transcripts[self._session].rewind(self._ids.get(id, ""))
            case {"type": _}:
                self._add(location, line)
            case {"$set": dict(about)} | dict(about):
                self._update(location, about)

    def _update(self, location: str, about: Fields) -> None:
        if session := about.get("sessionId"):
            self._session, self._subagent = str(session), about.get("kind") == "subagent"
        transcript = self._transcripts[self._session]
        transcript.title = about.get("summary") or transcript.title
        transcript.started = about.get("startTime") or transcript.started
        if about.get("messages"):
            self._transcripts.read(items(location, about, "messages"), self._add)

    def _add(self, location: str, message: Any) -> None:
        if self._subagent:
            raise Skipped(SUBAGENT)
        if not isinstance(message, dict) or message.get("type") not in ("user", "gemini", "model"):
            raise Skipped(NOT_SAID)
        texts = texts_of(message.get("displayContent") or message.get("content"))
        if not (text := _said(texts)):
            raise Skipped(NOT_SAID if any(texts) else TOOL_USE)
        own, time = str(message.get("id") or location), message.get("timestamp")
        # A message is written again whenever its tool calls or token counts change.
        id = self._ids[own] = digest(self._session, str(message.get("id") or text), str(time))
        role = "user" if message["type"] == "user" else "assistant"
        self._transcripts[self._session].add(location, id, role, text, time)


def _said(texts: list[str]) -> str:
    text = _INJECTED.sub("", joined(texts)).partition(_REFERENCED_FILES)[0].strip()
    return "" if _NOTICE.match(text) else text


def as_message(content: Fields) -> Fields:
    """Reads a message of Gemini's API, which is also what `/chat save` writes."""
    texts = texts_of(content["parts"])
    if not (text := _said(texts)):
        raise Skipped(NOT_SAID if any(texts) else TOOL_USE)
    return {name: value for name, value in content.items() if name != "parts"} | {"content": text}
