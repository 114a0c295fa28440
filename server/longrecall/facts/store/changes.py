"""What people do to facts: add, pin, edit and dismiss them, and carry that through an export."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection

from longrecall import limits
from longrecall.errors import InvalidInput, NotFound
from longrecall.facts.store.records import (
    as_dismissed,
    changed_like,
    from_message,
    new_id,
    parse_id,
    public_id,
)
from longrecall.fields import microseconds, moment_at, now
from longrecall.log import erasure, facts, messages, tombstones
from longrecall.log.facts import NO_MESSAGE, FactRow, wording_of
from longrecall.log.users import UserRow
from longrecall.messages import Entry, ExportedFact, FactOrigin, Message, StoredMessage
from longrecall.text.sentences import split_sentences

_EXPORT_SESSION = "facts"


def add(
    db: Connection, user: UserRow, fact: ExportedFact, vector: bytes, timestamp: int, id: int = 0
) -> FactRow:
    """Stores a fact with no message. Adding the same text again changes the one that is there."""
    wording = wording_of(user, fact.text)
    same = _added_with(db, user, wording)
    if not same and facts.count_added(db, user) >= limits.ADDED_FACTS:
        raise InvalidInput(f"This user has {limits.ADDED_FACTS:,} added facts. Dismiss some first.")
    id = same[0].id if same else id or new_id()
    row = FactRow(id, NO_MESSAGE, wording, "added", fact.kind, 1.0, timestamp, fact.pinned)
    row = row._replace(changed=True, text=fact.text, vector=vector)
    facts.update(db, user, [row])
    return row


def change(db: Connection, user: UserRow, id: str, fields: dict[str, Any]) -> list[FactRow]:
    """`fields` may hold `kind`, `pinned`, and `text` with its `vector`."""
    rows = _rows(db, user, id)
    if not rows:
        raise NotFound("This user has no fact with this id. List their facts to see the ids.")
    if not fields:
        return rows
    if fields.get("text", rows[-1].text) != rows[-1].text:
        # The old text may have been nowhere else, so it is wiped as a deleted message is.
        erasure.note(db, user, wipes=True)
        if not rows[0].sequence:
            _bury(db, user, rows[0].wording)
        rows = [_reworded(user, row, fields["text"]) for row in rows]
    rows = [row._replace(changed=True, lasting=1.0, replaced_by=0, **fields) for row in rows]
    facts.update(db, user, rows)
    return rows


def dismiss(db: Connection, user: UserRow, id: str) -> int:
    """Returns how many facts were dismissed: 1, or 0 if there was none."""
    rows = _rows(db, user, id)
    if rows and not rows[0].sequence:
        facts.remove(db, user, rows)
        _bury(db, user, rows[0].wording)
    elif rows:
        facts.update(db, user, list(map(as_dismissed, rows)))
        facts.note_dismissed(db, user, rows[0].wording)
    if any(row.origin != "said" for row in rows):
        erasure.note(db, user, wipes=True)
    return int(bool(rows))


def erase(db: Connection, user: UserRow, ids: Collection[str], leaving: Collection[int]) -> int:
    """Dismisses facts and keeps no row of them. `leaving` are messages that are being erased."""
    rows = facts.matching(db, user, "id", set(filter(None, map(parse_id, ids))))
    for row in rows:
        if not row.sequence:
            _bury(db, user, row.wording)
        elif row.sequence not in leaving and not row.is_tie:
            facts.note_dismissed(db, user, row.wording)
    facts.remove(db, user, rows)
    if rows:
        erasure.note(db, user, wipes=True)
    return len({row.id for row in rows})


def follow_correction(db: Connection, user: UserRow, old: Entry, new: StoredMessage) -> None:
    """Removes a corrected message's facts, but keeps what people did to an untouched sentence."""
    sequence = old.sort_key.sequence
    rows = facts.matching(db, user, "sequence", [sequence])
    if new.text != old.message.text:
        facts.remove_from(db, user, [sequence], ())
        rows = [row for row in rows if row.changed and not row.was_extracted]
        same = (
            set(split_sentences(new.text)) & set(split_sentences(old.message.text)) if rows else ()
        )
        rows = [row for row in rows if any((row.said or row.text) in each for each in same)]
    facts.update(db, user, [from_message(row, old._replace(message=new)) for row in rows])


def with_changes(db: Connection, user: UserRow, page: Sequence[Entry]) -> list[StoredMessage]:
    """Returns the messages for an export, each with the facts of its own that were changed."""
    changes: dict[int, list[ExportedFact]] = {}
    for row in facts.changed_in(db, user, [each.sort_key.sequence for each in page]):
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
    batch: Sequence[tuple[str, Message]],
    vectors: dict[str, bytes],
    restore: bool,
) -> int:
    """Stores the facts that the lines of an export carry. Returns how many lines were new facts.

    Each line comes with the id under which it is stored. What was done to a fact here comes first.
    """
    added = 0
    for id, message in batch:
        if fact := message.added_fact:
            added += _import_added(db, user, message, fact, vectors[fact.text], restore)
        elif message.longrecall_facts and (entry := _recallable(db, user, id)):
            for fact in message.longrecall_facts:
                _import_change(db, user, entry, fact, vectors[fact.text], restore)
    return added


def _import_added(
    db: Connection, user: UserRow, line: Message, fact: ExportedFact, vector: bytes, restore: bool
) -> bool:
    wording, id = wording_of(user, fact.text), parse_id(line.id or "") or 0
    if fact.dismissed or _added_with(db, user, wording) or facts.matching(db, user, "id", [id]):
        return False
    if not restore and tombstones.present(db, user, [wording]):
        return False
    add(db, user, fact, vector, microseconds(line.timestamp) if line.timestamp else now(), id)
    return True


def _recallable(db: Connection, user: UserRow, id: str) -> Entry | None:
    entry = messages.with_id(db, user, id)
    return entry if entry and entry.message.recallable else None


def _import_change(
    db: Connection, user: UserRow, entry: Entry, fact: ExportedFact, vector: bytes, restore: bool
) -> None:
    said = fact.said or fact.text
    wording = wording_of(user, said)
    own_words = entry.message.role == "user" and said in entry.message.text
    origin: FactOrigin = "said" if own_words else "extracted"
    id = wording if own_words else user.hash(wording)
    plain = FactRow(id, 0, wording, origin, "fact", 1.0, 0, text=said, vector=vector)
    plain = from_message(plain, entry)
    rows = {row.sequence: row for row in facts.matching(db, user, "id", [id]) if not row.is_tie}
    rows.setdefault(plain.sequence, plain)
    if not (model := next((row for row in rows.values() if row.changed), None)):
        model = plain._replace(kind=fact.kind, pinned=fact.pinned, changed=True)
        if fact.dismissed or (not restore and facts.dismissed_among(db, user, [wording])):
            model = as_dismissed(model)
            facts.note_dismissed(db, user, wording)
        elif fact.text != said:
            model = _reworded(user, model, fact.text)
    elif not (model.said or model.dismissed):
        # The vector that came with the line may be that of an edit which is not taken.
        rows[plain.sequence] = rows[plain.sequence]._replace(vector=model.vector)
    facts.update(db, user, [changed_like(row, model) for row in rows.values() if not row.changed])


def _added_with(db: Connection, user: UserRow, wording: int) -> list[FactRow]:
    return [row for row in facts.matching(db, user, "wording", [wording]) if not row.sequence]


def _bury(db: Connection, user: UserRow, wording: int) -> None:
    """Keeps an older export from bringing back this wording of an added fact."""
    tombstones.add(db, user, [(wording, wording, 0)])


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
