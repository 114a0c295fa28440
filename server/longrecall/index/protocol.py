"""What longrecall asks of Qdrant, and the shape of a point."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from longrecall.errors import Unavailable
from longrecall.text.passages import ANY_TAG, Filter, Passage
from longrecall.text.terms import TERM
from longrecall_embeddings import Vectors

MEANING, WORDS = "meaning", "words"
KEYWORD_FIELDS = ("session", "role", "tags")
_MAX_SEARCHED_TAGS = 16


class NoRoom(Unavailable):
    """The disk is too full for the embedded index, which has let go of the user's points."""


class IndexIdentity(NamedTuple):
    """An index is good for one log and one model."""

    log: str
    model: str
    dimension: int


class Search(NamedTuple):
    by: Vectors | dict[int, float] | None
    """A query's vector, its words with their weights, or None for any passage that is admitted."""
    filter: Filter
    limit: int


class PointCounts(NamedTuple):
    passages: int
    embedded: int


class Index(Protocol):
    """Every method raises Unavailable if the index cannot answer."""

    def add(self, user: str, passages: Sequence[Passage]) -> None:
        """A passage without a vector never replaces a point, which may have got one meanwhile."""

    def remove(self, user: str, ids: Sequence[int]) -> None: ...

    def search(self, user: str, searches: Sequence[Search]) -> list[list[int]]:
        """Returns the ids of the best passages for each search, best first."""

    def count_points(self, user: str) -> PointCounts: ...

    def holds(self, user: str, id: int) -> bool: ...

    def inventory(self, user: str) -> dict[int, bool]:
        """Maps the id of each of a user's points to whether it has its vector."""

    def purge(self, users: Collection[str], pause: Callable[[], None]) -> None:
        """Wipes these users' removed points from our files, calling `pause` between steps."""

    def check(self) -> None:
        """Raises Unavailable unless the index answers."""

    def close(self) -> None: ...


def payload_of(user: str, passage: Passage) -> dict[str, Any]:
    payload = {
        "user": user,
        "session": passage.session,
        "role": passage.role,
        "timestamp": passage.timestamp,
    }
    return payload | {"tags": passage.tags.split()} if passage.tags else payload


def vectors_of(passage: Passage, sparse: Callable[[list[int], list[float]], Any]) -> dict[str, Any]:
    words = np.frombuffer(passage.words, TERM)
    vectors = {WORDS: sparse(words["word"].tolist(), words["weight"].tolist())}
    if passage.vector is not None:
        vectors[MEANING] = np.frombuffer(passage.vector, "<f2").tolist()
    return vectors


def keywords_of(user: str, filter: Filter) -> list[tuple[str, list[str]]]:
    """Returns the payload fields that must each hold one of the given values."""
    # A few tags narrow the search enough, and every hit is checked against them all.
    tags = filter.tags[:_MAX_SEARCHED_TAGS]
    wanted = [("user", [user])] + [("tags", [*sorted(any_of), ANY_TAG]) for any_of in tags]
    if filter.roles is not None:
        wanted.append(("role", list(filter.roles)))
    if filter.session is not None:
        wanted.append(("session", [filter.session]))
    return wanted
