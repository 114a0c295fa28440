"""Tells the formats apart by what a record holds, never by the file's name."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from longrecall.errors import InvalidInput
from longrecall.importers import chatgpt, claude, lists
from longrecall.importers.conversation import Conversation
from longrecall.importers.records import Record
from longrecall.importers.report import Imported
from longrecall.importers.spool import Spool

_CONVERSATION_FIELDS = {"mapping", "chat_messages", "messages", "conversations"}
_SESSIONS = ("session", "session_id", "conversation_id", "id")


def conversations(records: Iterable[Record], report: Imported) -> Iterator[Conversation]:
    """Groups records into conversations. Read each to its end before taking the next."""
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
    if isinstance(value, dict):
        return "role" not in value and not _CONVERSATION_FIELDS.isdisjoint(value)
    return isinstance(value, list)


def _read(record: Record, report: Imported) -> Iterator[Conversation]:
    fields = {"messages": record.value} if isinstance(record.value, list) else record.value
    if "mapping" in fields:
        yield chatgpt.read(record, report)
    elif "chat_messages" in fields:
        yield claude.read(record, report)
    elif "messages" in fields:
        turns = _items(record.location, fields, "messages")
        if system := fields.get("system"):
            prompt = Record(f"{record.location}, system", {"role": "system", "content": system})
            turns = itertools.chain([prompt], turns)
        session = next((str(fields[name]) for name in _SESSIONS if fields.get(name)), None)
        started = next((fields[name] for name in lists.TIMES if fields.get(name)), None)
        yield Conversation(session, started, turns, lists.convert)
    else:
        yield from conversations(_items(record.location, fields, "conversations"), report)


def _items(location: str, fields: dict[str, Any], name: str) -> Iterator[Record]:
    items = fields[name]
    if isinstance(items, Spool):
        return itertools.starmap(Record, items)
    if not isinstance(items, list):
        raise InvalidInput(f"{name}: must be a list.")
    return (Record(f"{location}, {name[:-1]} {n}", item) for n, item in enumerate(items, 1))
