"""Tells the formats apart by what a record holds, never by the file's name."""

import itertools
from collections.abc import Iterator
from typing import Any

from longrecall.errors import InvalidInput
from longrecall.importers.conversation import Conversation, Fields, items
from longrecall.importers.readers import (
    chatgpt,
    claude,
    claude_code,
    codex,
    gemini_cli,
    librechat,
    lists,
    open_webui,
    sharegpt,
    takeout,
)
from longrecall.importers.records import Record
from longrecall.importers.report import Imported
from longrecall.importers.transcript import read_log

_CONVERSATION_FIELDS = {"mapping", "chat_messages", "messages", "conversations"}
_MAX_UNKNOWN_RECORDS = 3
_SESSIONS = ("session", "session_id", "conversation_id", "id")


def conversations(records: Iterator[Record], report: Imported) -> Iterator[Conversation]:
    """Groups a file's records into conversations. Read each to its end before taking the next."""
    passed: list[Record] = []
    # A log may open with lines of a kind that is newer than its reader.
    for record in itertools.islice(records, _MAX_UNKNOWN_RECORDS):
        passed.append(record)
        if not isinstance(head := record.value, dict) or "role" in head:
            break
        every = itertools.chain(passed, records)
        if gemini_cli.fits(head):
            return read_log(every, gemini_cli.Reader, report)
        if _is_conversation(head):
            break
        if codex.fits(head):
            return read_log(every, codex.Reader, report)
        if claude_code.fits(head):
            return read_log(every, claude_code.Reader, report)
        if codex.fits_early(head):
            return iter([Conversation(None, None, every, codex.convert_early)])
        if takeout.fits(head):
            return iter([Conversation(None, None, every, takeout.convert)])
        if "data_files" in head:
            raise InvalidInput(f"{record.location}: {claude.about_index(head)}")
    return _grouped(itertools.chain(passed, records), report)


def _grouped(records: Iterator[Record], report: Imported) -> Iterator[Conversation]:
    for (_, whole), run in itertools.groupby(
        records, lambda r: (r.array, _is_conversation(r.value))
    ):
        if not whole:
            yield Conversation(None, None, run, lists.convert)
            continue
        for record in run:
            try:
                yield from _read(record, report)
            except InvalidInput as error:
                report.refuse(record.location, error)


def _is_conversation(value: Any) -> bool:
    """Tells a conversation, or a list of them, from a single message."""
    if not isinstance(value, dict):
        return isinstance(value, list)
    return "role" not in value and (
        not _CONVERSATION_FIELDS.isdisjoint(value)
        or open_webui.fits(value)
        or librechat.fits(value)
        or _openai_items(value) is not None
    )


def _read(record: Record, report: Imported) -> Iterator[Conversation]:
    fields = {"messages": record.value} if isinstance(record.value, list) else record.value
    if "mapping" in fields:
        yield chatgpt.read(record, report)
    elif "chat_messages" in fields:
        yield claude.read(record, report)
    elif open_webui.fits(fields):
        yield open_webui.read(record, report)
    elif librechat.fits(fields):
        yield from librechat.read(record, report)
    elif "messages" in fields:
        yield _list(record.location, fields, "messages")
    elif (listed := _openai_items(fields)) is not None:
        yield _list(record.location, fields | {"items": listed}, "items")
    elif isinstance(turns := fields["conversations"], list) and any(map(sharegpt.fits, turns[:1])):
        yield _list(record.location, fields, "conversations")
    else:
        yield from _grouped(items(record.location, fields, "conversations"), report)


def _list(location: str, fields: Fields, name: str) -> Conversation:
    turns = items(location, fields, name)
    if system := fields.get("system"):
        prompt = Record(f"{location}, system", {"role": "system", "content": system})
        turns = itertools.chain([prompt], turns)
    session = next((str(fields[name]) for name in _SESSIONS if fields.get(name)), None)
    started = next((fields[name] for name in lists.TIMES if fields.get(name)), None)
    return Conversation(session, started, turns, lists.convert, title=fields.get("title"))


def _openai_items(fields: Fields) -> list[Any] | None:
    """Returns the items of a Responses request or response, or of a page that the API lists."""
    match fields:
        case {"data": [dict(first), *_] as page} if (
            fields.keys() & {"object", "has_more"} or "role" in first
        ):
            return _oldest_first(list(page))
        case {"input": list(sent), "output": list(answer)}:
            return sent + answer
        case {"input": list(listed)} | {"object": "response", "output": list(listed)} if (
            "type" not in fields
        ):
            return listed
    return None


def _oldest_first(page: list[Any]) -> list[Any]:
    """The API lists the newest first unless it is told otherwise."""
    match page[0], page[-1]:
        case {"created_at": int(first)}, {"created_at": int(last)} if first != last:
            return page[::-1] if first > last else page
        case {"role": "assistant"}, {"role": "user" | "system" | "developer"}:
            return page[::-1]
    return page
