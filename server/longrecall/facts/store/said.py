"""Stores the facts that were found in a user's own messages."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection

from longrecall.facts import tuning
from longrecall.facts.finder import FoundFact
from longrecall.facts.situation import EarlierMessage, Situation, sitting_of, situation_of
from longrecall.facts.store.records import as_dismissed, changed_like, from_message, stored_vector
from longrecall.log import facts, messages
from longrecall.log.facts import FactRow, wording_of
from longrecall.log.users import UserRow
from longrecall.messages import Entry

_MICROSECONDS = 1_000_000


def read_situation(db: Connection, user: UserRow, entry: Entry) -> tuple[Situation, list[str]]:
    """Reads as many of the session's earlier messages as can bear on this one."""
    now = entry.sort_key.time
    since = now - tuning.MAX_ROLE_PLAY_SECONDS * _MICROSECONDS
    earlier = [
        EarlierMessage(each.message.own_text, (now - each.sort_key.time) / _MICROSECONDS)
        for each in messages.said_before(db, user, entry, since, tuning.MAX_ROLE_PLAY_MESSAGES)
    ]
    last = messages.before(db, user, entry.message.session, entry.sort_key, 1) if earlier else []
    reply = "".join(each.message.own_text for each in last if each.message.role == "assistant")
    return situation_of(entry.message.own_text, earlier, reply), sitting_of(earlier)


def store(db: Connection, user: UserRow, found: Sequence[tuple[Entry, list[FoundFact]]]) -> None:
    """Replaces what was found in these messages before, but keeps what people did to a fact."""
    outdated = messages.corrected_since(db, (entry for entry, _ in found))
    found = [each for each in found if each[0].sort_key.sequence not in outdated]
    old = facts.matching(db, user, "sequence", [entry.sort_key.sequence for entry, _ in found])
    facts.remove(db, user, [row for row in old if row.origin == "said" and not row.changed])
    kept: dict[int, list[FactRow]] = defaultdict(list)
    for row in old:
        if row.changed and not row.was_extracted:
            kept[row.sequence].append(row)
    replaced_by = {(row.id, row.sequence): row.replaced_by for row in old}
    new: dict[tuple[int, int], FactRow] = {}
    for entry, in_message in found:
        for text, vector, kind, lasting, traits in in_message:
            id = wording_of(user, text)
            key = id, entry.sort_key.sequence
            row = FactRow(id, 0, id, "said", kind, lasting, 0, replaced_by=replaced_by.get(key, 0))
            row = row._replace(text=text, vector=stored_vector(vector), traits=traits)
            row = from_message(row, entry)
            if not any(_overlaps(row, each) for each in kept[row.sequence]):
                new[key] = row
    ids = {id for id, _ in new}
    dismissed = facts.dismissed_among(db, user, ids)
    changed = facts.changed_by_id(db, user, ids)
    rows = []
    for row in new.values():
        if row.id in changed:
            rows.append(changed_like(row, changed[row.id]))
        else:
            rows.append(as_dismissed(row) if row.id in dismissed else row)
    facts.insert(db, user, rows)


def _overlaps(found: FactRow, kept: FactRow) -> bool:
    """Another model may cut the same sentence at another clause."""
    said = kept.said or kept.text
    return found.id == kept.id or found.text in said or said in found.text
