"""Converts between the rows of the log and the facts that callers see."""

import secrets
from collections.abc import Sequence

from longrecall.fields import microseconds, moment_at
from longrecall.log.facts import FactRow
from longrecall.log.passages import position_of
from longrecall.messages import Entry, SortKey
from longrecall.results import Fact
from longrecall.text.passages import Passage, passage_tags
from longrecall_embeddings import Encoder, Vectors

_PREFIX = "fact-"
_MAX_SOURCES = 20
_FACTS_A_MESSAGE = 8


def new_id() -> int:
    """Returns an id for an added or extracted fact. A said fact's id is its wording's hash."""
    return secrets.randbits(63)


def public_id(id: int) -> str:
    return f"{_PREFIX}{id:016x}"


def parse_id(public: str) -> int | None:
    try:
        id = int(public.removeprefix(_PREFIX), 16)
    except ValueError:
        return None
    return id if 0 < id < 2**63 and public_id(id) == public else None


def fact_of(rows: Sequence[FactRow]) -> Fact:
    """Joins the rows of one fact, given oldest first. It is dated by the newest."""
    newest = rows[-1]
    return Fact(
        id=public_id(newest.id),
        text=newest.text,
        kind=newest.kind,
        origin=newest.origin,
        sources=[row.message for row in rows[-_MAX_SOURCES:] if row.message],
        timestamp=moment_at(newest.timestamp),
        pinned=newest.pinned,
    )


def passage_of(row: FactRow, number: int) -> Passage:
    """Gives a fact the shape of a passage, for filters and packing. `number` makes its id."""
    position = position_of("user", SortKey(row.timestamp, row.sequence), number)
    where = -number - 1, row.sequence, row.message, row.session, position, None
    about = "user", row.name or None, row.timestamp, row.tags, row.text, row.excerpt
    return Passage._make([*where, *about, b"", b"", row.vector])


def from_message(row: FactRow, entry: Entry) -> FactRow:
    """Ties a fact to a message, so that filters and deletions treat them alike."""
    message = entry.message
    return row._replace(
        sequence=entry.sort_key.sequence,
        timestamp=microseconds(message.timestamp),
        excerpt=row.text != message.text,
        message=message.id,
        session=message.session,
        name=message.name or "",
        tags=passage_tags(message.metadata, _FACTS_A_MESSAGE),
        offset=max(message.text.find(row.text), 0).to_bytes(4),
    )


def changed_like(row: FactRow, other: FactRow) -> FactRow:
    """Gives a row what a person did to another row of the same fact."""
    if other.dismissed:
        return as_dismissed(row)
    edit = ("text", "said", "vector", "origin") if other.said else ()
    names = "kind", "lasting", "pinned", "changed", "replaced_by", *edit
    return row._replace(**{name: getattr(other, name) for name in names})


def as_dismissed(row: FactRow) -> FactRow:
    """The row stays with its message, without any edit, so that an export can carry it."""
    row = row._replace(text=row.said or row.text, said="", vector=b"", traits=b"")
    return row._replace(pinned=False, dismissed=True, changed=True)


def stored_vector(vector: Vectors) -> bytes:
    return vector.astype("<f2").tobytes()


def vector_of(encoder: Encoder, text: str) -> bytes:
    return stored_vector(encoder.encode_passages([text])[0])
