"""What people do to facts: add, pin, edit and dismiss them, and carry that through an export."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from longrecall import limits
from longrecall.errors import InvalidInput, NotFound
from longrecall.facts.store.records import from_message, new_id, parse_id, public_id
from longrecall.fields import microseconds, moment_at, now
from longrecall.log import erasure, facts, messages, tombstones
from longrecall.log.facts import NO_MESSAGE, FactRow, wording_of
from longrecall.log.users import UserRow
from longrecall.messages import Entry, ExportedFact, FactOrigin, Message, StoredMessage

_EXPORT_SESSION = "facts"


def add(
    db: Connection, user: UserRow, fact: ExportedFact, vector: bytes, timestamp: int
) -> FactRow:
    """Stores a fact with no message. Adding the same text again changes the one that is there."""
    wording = wording_of(user, fact.text)
    same = [row for row in facts.matching(db, user, "wording", [wording]) if not row.sequence]
    if not same and facts.count_added(db, user) >= limits.ADDED_FACTS:
        raise InvalidInput(f"This user has {limits.ADDED_FACTS:,} added facts. Dismiss some first.")
    id = same[0].id if same else new_id()
    row = FactRow(id, NO_MESSAGE, wording, "added", fact.kind, 1.0, timestamp, fact.pinned)
    row = row._replace(changed=True, text=fact.text, vector=vector)
    facts.update(db, user, [row])
    return row


def change(db: Connection, user: UserRow, id: str, fields: dict[str, Any]) -> list[FactRow]:
    """`fields` may hold `kind`, `pinned`, and `text` with its `vector`."""
    rows = _rows(db, user, id)
    if not rows:
        raise NotFound("This user has no fact with this id. List their facts to see the ids.")
    if fields.get("text", rows[-1].text) != rows[-1].text:
        # The old text may have been nowhere else, so it is wiped as a deleted message is.
        erasure.note(db, user, wipes=True)
        rows = [_reworded(user, row, fields["text"]) for row in rows]
    rows = [row._replace(changed=True, lasting=1.0, replaced_by=0, **fields) for row in rows]
    facts.update(db, user, rows)
    return rows


def dismiss(db: Connection, user: UserRow, id: str) -> int:
    """Returns how many facts were dismissed: 1, or 0 if there was none."""
    rows = _rows(db, user, id)
    if rows and not rows[0].sequence:
        facts.remove(db, user, rows)
        tombstones.add(db, user, [(rows[0].wording, rows[0].wording, 0)])
    else:
        # These rows stay with their messages, so that the fact is not found there again.
        marked = [row._replace(text=row.said or row.text, said="", vector=b"") for row in rows]
        facts.update(db, user, [row._replace(changed=True, dismissed=True) for row in marked])
    if any(row.origin != "said" for row in rows):
        erasure.note(db, user, wipes=True)
    return int(bool(rows))


def with_changes(db: Connection, user: UserRow, page: Sequence[Entry]) -> list[StoredMessage]:
    """Returns the messages for an export, each with the facts of its own that were changed."""
    changes: dict[int, list[ExportedFact]] = {}
    for row in facts.matching(db, user, "sequence", [each.sort_key.sequence for each in page]):
        if row.changed:
            changes.setdefault(row.sequence, []).append(_exported(row))
    return [
        message.model_copy(update={"longrecall_facts": changes[sort_key.sequence]})
        if sort_key.sequence in changes
        else message
        for sort_key, message in page
    ]


def added_as_messages(db: Connection, user: UserRow) -> list[StoredMessage]:
    """Returns a line of an export for each fact that has no message."""
    return [
        StoredMessage(
            role="user",
            content=row.text,
            id=public_id(row.id),
            timestamp=moment_at(row.timestamp),
            session=_EXPORT_SESSION,
            longrecall_facts=[_exported(row)],
        )
        for row in facts.matching(db, user, "sequence", [NO_MESSAGE])
    ]


def import_all(
    db: Connection,
    user: UserRow,
    batch: Sequence[Message],
    new: dict[str, int],
    vectors: dict[str, bytes],
    restore: bool,
) -> int:
    """Stores the facts that the lines of an export carry. Returns how many lines were new facts.

    `new` has the sequence numbers of the messages that have just been stored, by their ids.
    """
    added = 0
    for message in batch:
        if fact := message.added_fact:
            wording = wording_of(user, fact.text)
            there = any(not row.sequence for row in facts.matching(db, user, "wording", [wording]))
            if not there and (restore or not tombstones.present(db, user, [wording])):
                timestamp = microseconds(message.timestamp) if message.timestamp else now()
                add(db, user, fact, vectors[fact.text], timestamp)
                added += 1
        elif message.longrecall_facts and message.id in new:
            for row in list(messages.rows_by_sequence(db, [new[message.id]])):
                for fact in message.longrecall_facts if message.recallable else ():
                    _import_change(db, user, messages.entry_of(row), fact, vectors[fact.text])
    return added


def _import_change(
    db: Connection, user: UserRow, entry: Entry, fact: ExportedFact, vector: bytes
) -> None:
    said = fact.said or fact.text
    id = wording_of(user, said)
    own_words = entry.message.role == "user" and said in entry.message.text
    origin: FactOrigin = "said" if own_words else "extracted"
    row = FactRow(id, 0, id, origin, fact.kind, 1.0, 0, fact.pinned, fact.dismissed, changed=True)
    row = from_message(row._replace(text=said, vector=vector), entry)
    if origin == "extracted":
        row = row._replace(id=user.hash(id))
    if fact.text != said:
        row = _reworded(user, row, fact.text)
    facts.update(db, user, [row])


def _rows(db: Connection, user: UserRow, id: str) -> list[FactRow]:
    rows = facts.matching(db, user, "id", [parse_id(id) or 0])
    return [row for row in rows if not row.dismissed]


def _reworded(user: UserRow, row: FactRow, text: str) -> FactRow:
    if not row.sequence:
        return row._replace(text=text, wording=wording_of(user, text))
    return row._replace(text=text, said=row.said or row.text, origin="added")


def _exported(row: FactRow) -> ExportedFact:
    fields = {"text": row.text, "kind": row.kind, "pinned": row.pinned, "dismissed": row.dismissed}
    said = {"said": row.said or row.text} if row.sequence else {}
    return ExportedFact.model_validate(fields | said)
