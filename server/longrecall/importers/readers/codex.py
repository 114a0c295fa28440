"""Codex CLI's logs, in ~/.codex/sessions. Each message is also there as an event, not read."""

import re
from typing import Any

from longrecall.importers.cleaning import clean_reply, elements, joined, texts_of
from longrecall.importers.conversation import (
    NOT_SAID,
    REASONING,
    SUBAGENT,
    TOOL_USE,
    Cleaned,
    Fields,
    Skipped,
)
from longrecall.importers.ids import digest
from longrecall.importers.readers import lists
from longrecall.importers.transcript import Transcripts

_INJECTED = elements(
    "environment_context|user_instructions|INSTRUCTIONS|turn_aborted|user_shell_command|user_action"
    "|skill|subagent_notification|hook_prompt|oai-mem-citation"
)
_NOTICE = re.compile(
    r"\s*(# AGENTS\.md instructions|Another language model started to solve this problem"
    r"|You were originally given instructions from a user|Warning: apply_patch was requested"
    r"|Warning: The maximum number of unified exec|</?image\b[^<>]*>\s*$"
    r"|<(\w+_(?:context|instructions|plugins))\b.*</\2>\s*$)",
    re.DOTALL,
)
# The editor extension and the app put their context, such as the open tabs, above this heading.
_REQUEST = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)


def fits(line: Fields) -> bool:
    kinds = ("session_meta", "response_item", "event_msg", "turn_context")
    return "payload" in line and line.get("type") in kinds


class Reader:
    def __init__(self, transcripts: Transcripts) -> None:
        self._transcripts = transcripts
        self._session = ""
        self._ancestors: set[str] = set()
        self._subagent = False
        self._chain = ""
        """A hash of all that was said. Lines have no ids, and a fork copies them with new times."""
        self._prompts: list[str] = []

    def __call__(self, location: str, line: Any) -> None:
        match line:
            case {"type": "session_meta", "payload": {"id": str(session)} as about}:
                self._begin(session, about)
            case {"type": "response_item", "payload": dict(item)}:
                self._add(location, item, line.get("timestamp") or item.get("timestamp"))
            case {"payload": {"type": "thread_name_updated", "thread_name": title}}:
                self._transcripts[self._session].title = title
            case {"payload": {"type": "thread_rolled_back", "num_turns": int(turns)}} if turns > 0:
                if self._prompts:
                    self._transcripts[self._session].rewind(self._prompts[-turns:][0])
                    del self._prompts[-turns:]

    def _begin(self, session: str, about: Fields) -> None:
        if session in self._ancestors:
            # A fork holds a copy of its parent's log, whose messages must get the same ids.
            if not self._prompts:
                self._chain = session
        else:
            self._session, self._chain, self._prompts = session, session, []
            self._subagent = (
                isinstance(source := about.get("source"), dict) and "subagent" in source
            )
            self._transcripts[session].started = about.get("timestamp")
            self._ancestors = {session}
        self._ancestors.update(
            str(about.get(key)) for key in ("forked_from_id", "parent_thread_id")
        )

    def _add(self, location: str, item: Fields, time: object) -> None:
        if self._subagent:
            raise Skipped(SUBAGENT)
        if not (role := item.get("role")):
            raise Skipped(REASONING if item.get("type") == "reasoning" else TOOL_USE)
        texts = texts_of(item.get("content"))
        if not (text := _said(role, texts)):
            raise Skipped(NOT_SAID)
        self._chain = id = digest(self._chain, role, *texts)
        if role == "user":
            self._prompts.append(id)
        self._transcripts[self._session].add(location, id, role, text, time)


def fits_early(line: Fields) -> bool:
    """Logs from before September 2025 are a header and then bare Responses items."""
    return {"id", "timestamp", "instructions"} <= line.keys() and "role" not in line


def convert_early(line: Any) -> list[Fields | Cleaned]:
    match line:
        case {"record_type": _} | {"instructions": _}:
            return []
        case {"role": "user", "content": content}:
            texts = texts_of(content)
            if (text := _said("user", texts)) != joined(texts):
                plain = lists.plain(line)[-1]
                return [Cleaned(plain, plain | {"content": text} if text else None)]
    return lists.convert(line)


def _said(role: object, texts: list[str]) -> str:
    if role == "assistant":
        return joined([clean_reply(_INJECTED.sub("", text)) for text in texts])
    typed = (_REQUEST.split(text, maxsplit=1)[-1] for text in texts if role == "user")
    return joined([_INJECTED.sub("", text) for text in typed if not _NOTICE.match(text)])
