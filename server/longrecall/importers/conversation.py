"""What every format is read into."""

from collections.abc import Callable, Iterable, Mapping, Sized
from typing import Any, NamedTuple

from longrecall import limits
from longrecall.errors import TooLarge
from longrecall.importers.records import Record

Fields = dict[str, Any]
"""A message in the OpenAI shape, not yet checked."""

OTHER_BRANCH = "replaced by an edit or a regenerated answer"
NO_TEXT = "without text"
REASONING = "reasoning"


class Conversation(NamedTuple):
    session: str | None
    started: object
    """The time of messages that have none of their own."""
    turns: Iterable[Record]
    convert: Callable[[Any], list[Fields]]
    """Converts a turn's value to its messages. Raises Skipped or InvalidInput."""
    ordered: bool = False
    """Whether to keep the turns in their order even where their timestamps disagree."""


class Skipped(Exception):
    """A turn is left out on purpose. The argument is the reason."""


def check_tree_size(messages: Sized) -> None:
    if len(messages) > limits.TREE_MESSAGES:
        raise TooLarge(f"the conversation has over {limits.TREE_MESSAGES:,} messages. Split it.")


def branch(parents: Mapping[str, str | None], leaf: str) -> list[str] | None:
    """The ids from the root to `leaf`, or None if the tree is broken on the way."""
    path: list[str] = []
    id: str | None = leaf
    while id is not None:
        if id not in parents or len(path) == len(parents):
            return None
        path.append(id)
        id = parents[id]
    return path[::-1]
