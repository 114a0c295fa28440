"""Stores the facts that were found in a user's own messages."""

from collections.abc import Sequence

from sqlalchemy import Connection

from longrecall.facts.finder import FoundFact
from longrecall.facts.store.records import from_message, stored_vector
from longrecall.log import facts
from longrecall.log.facts import FactRow, wording_of
from longrecall.log.users import UserRow
from longrecall.messages import Entry


def store(db: Connection, user: UserRow, found: Sequence[tuple[Entry, list[FoundFact]]]) -> None:
    """Replaces what was found in these messages before, but keeps what people did to a fact."""
    old = facts.matching(db, user, "sequence", [entry.sort_key.sequence for entry, _ in found])
    facts.remove(db, user, [row for row in old if row.origin == "said" and not row.changed])
    kept = {(row.id, row.sequence) for row in old if row.changed}
    new: dict[tuple[int, int], FactRow] = {}
    for entry, in_message in found:
        for text, vector, kind, lasting in in_message:
            id = wording_of(user, text)
            row = FactRow(id, 0, id, "said", kind, lasting, 0, text=text)
            row = from_message(row._replace(vector=stored_vector(vector)), entry)
            if (id, row.sequence) not in kept:
                new[id, row.sequence] = row
    changed = facts.changed_by_id(db, user, {id for id, _ in new})
    facts.insert(db, user, [_like(row, changed.get(row.id)) for row in new.values()])


def _like(row: FactRow, earlier: FactRow | None) -> FactRow:
    """A sentence that is said again is still pinned, edited or dismissed."""
    if earlier is None:
        return row
    edit = ("text", "said", "vector", "origin") if earlier.said else ()
    names = "kind", "lasting", "pinned", "dismissed", "changed", *edit
    return row._replace(**{name: getattr(earlier, name) for name in names})
