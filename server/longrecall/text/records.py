"""A passage's numbers as one record, so that hundreds of passages become columns in one step."""

import struct
from typing import NamedTuple, Self, get_args

import numpy as np

from longrecall.messages import Role
from longrecall.text.features import FEATURES, text_hash_of
from longrecall.text.passages import Passage
from longrecall.text.terms import TERM

ROLES: tuple[Role, ...] = get_args(Role)

RECORD = np.dtype(
    [
        ("id", "<i8"),
        ("previous", "<i8"),  # It is 0 at the start of a session.
        ("sequence", "<i8"),
        ("timestamp", "<i8"),
        ("session", "<i8"),  # These three are hashes, which hold within one process.
        ("speaker", "<i8"),
        ("wording", "<i8"),
        ("terms", "<i4"),  # How many it has.
        ("role", "u1"),  # An index into ROLES.
        ("excerpt", "?"),
        ("embedded", "?"),
        ("features", FEATURES),
    ]
)
_AHEAD_OF_FEATURES = struct.Struct("<7qiB??")


class Candidate(NamedTuple):
    passage: Passage
    record: bytes
    order: bytes
    """Sorts passages by session, and within it by time."""
    wording: int
    """It is the same for copies: passages in which one speaker says the same in the same words."""

    @classmethod
    def of(cls, p: Passage) -> Self:
        speaker = hash((p.role, p.name))
        wording = hash((speaker, p.words, text_hash_of(p.features)))
        record = _AHEAD_OF_FEATURES.pack(
            *(p.id, p.previous or 0, p.sequence, p.timestamp, hash(p.session), speaker, wording),
            *(len(p.words) // TERM.itemsize, ROLES.index(p.role), p.excerpt, bool(p.vector)),
        )
        return cls(p, record + p.features, b"%b\0%b" % (p.session.encode(), p.position), wording)
