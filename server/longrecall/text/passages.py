"""The unit that is indexed and recalled: a short message, or one piece of a long one."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from longrecall.fields import to_json
from longrecall.messages import Role

ANY_TAG = "*"
"""Stands for tags that are too many to repeat in each passage. Only the message can tell them."""

_TAGS_A_PASSAGE, _SPARE_TAGS = 32, 2048


class Draft(NamedTuple):
    """A passage before it is stored: what follows from its message alone."""

    tags: str
    text: str
    excerpt: bool
    words: bytes
    """An array of `terms.TERM`."""
    features: bytes
    """What the ranker wants to know of the text, worked out once. Opaque to the log."""


class Passage(NamedTuple):
    id: int
    """The id of its point in the index."""
    sequence: int
    """Its message's sequence number."""
    message: str
    session: str
    position: bytes
    """Sorts a session's passages in time order, with the tool results apart at the end."""
    previous: int | None
    """The id of the passage before it in that order. It is worked out when a passage is read."""
    role: Role
    name: str | None
    timestamp: int
    tags: str
    """`tags_of` its message's metadata joined by spaces, or ANY_TAG."""
    text: str
    excerpt: bool
    words: bytes
    features: bytes
    vector: bytes | None
    """It is float16 and of unit length, or None until the passage is embedded."""


class Change(NamedTuple):
    """What a commit to the log asks of the index."""

    added: Sequence[Passage] = ()
    removed: Sequence[int] = ()


@dataclass(frozen=True)
class Filter:
    """Which of a user's passages may be hits. Both ends of the period are included."""

    roles: tuple[Role, ...] | None = None
    session: str | None = None
    since: int | None = None
    until: int | None = None
    tags: tuple[frozenset[str], ...] = ()
    """A passage must have one tag of each set."""

    def admits(self, passage: Passage) -> bool:
        return (
            (self.roles is None or passage.role in self.roles)
            and (self.session is None or passage.session == self.session)
            and (self.since is None or passage.timestamp >= self.since)
            and (self.until is None or passage.timestamp <= self.until)
            and (not self.tags or passage.tags == ANY_TAG or self.admits_tags(passage.tags.split()))
        )

    def admits_tags(self, tags: Iterable[str]) -> bool:
        held = set(tags)
        return not any(wanted.isdisjoint(held) for wanted in self.tags)


def tags_of(metadata: dict[str, Any] | None) -> tuple[str, ...]:
    """Hashes each key with its value, so that the index can filter by them and hold no text."""
    return tuple(_tag(key, value) for key, value in (metadata or {}).items())


def wanted_tags(metadata: dict[str, Any] | None) -> tuple[frozenset[str], ...]:
    """Returns a filter's tags. A list stands for any of its items, or for that very list."""
    return tuple(
        frozenset(_tag(key, each) for each in [value, *(value if isinstance(value, list) else ())])
        for key, value in (metadata or {}).items()
    )


def passage_tags(metadata: dict[str, Any] | None, passages: int) -> str:
    """Returns the `tags` for each passage of a message that has about this many passages."""
    repeated = len(metadata or ()) * (passages - 1)
    too_many = repeated > _TAGS_A_PASSAGE * passages + _SPARE_TAGS
    return ANY_TAG if too_many else " ".join(tags_of(metadata))


def _tag(key: str, value: object) -> str:
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return hashlib.blake2b(to_json([key, value]), digest_size=12).hexdigest()
