"""What every format is read into."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, NamedTuple

from longrecall import limits
from longrecall.errors import InvalidInput, TooLarge
from longrecall.importers.records import Record
from longrecall.importers.spool import Spool

Fields = dict[str, Any]
"""A message in the OpenAI shape, not yet checked."""

OTHER_BRANCH = "replaced by an edit or a regenerated answer"
NO_TEXT = "without text"
REASONING = "reasoning"
TOOL_USE = "tool calls and results"
NOT_SAID = "written by the program, such as reminders, context and summaries"
SUBAGENT = "between an agent and its subagents"


class Cleaned(NamedTuple):
    """A message whose stored form is not the plain reading from which ids and times are made.

    Keeping the two apart lets a reader improve without changing any id that was stored.
    """

    plain: Fields | None
    """None for what a plain reading passes over, such as a document inside a tool call."""
    stored: Fields | None
    """None if nothing is left of it."""


class Branch(NamedTuple):
    """Which messages are on the screen, so that those which they replace can be superseded."""

    shown: Sequence[str]
    replaced: Collection[str]
    whole: bool = True
    """Whether no other file can hold a part of this conversation."""


class Conversation(NamedTuple):
    session: str | None
    started: object
    """The time of messages that have none of their own."""
    turns: Iterable[Record]
    convert: Callable[[Any], Sequence[Fields | Cleaned]]
    """Converts a turn's value to its messages. Raises Skipped or InvalidInput."""
    ordered: bool = False
    """Whether to keep the turns in their order even where their timestamps disagree."""
    title: object = None
    branch: Branch | None = None
    copies: bool = False
    """Whether a message whose id is in another session is a copy of that one."""


class Skipped(Exception):
    """A turn is left out on purpose. The argument is the reason."""


def with_text(plain: Fields, text: str) -> list[Fields | Cleaned]:
    """Returns the message that stores `text` in place of the text in `plain`."""
    stored = plain | {"content": text} if text.strip() else None
    if not plain["content"].strip():
        if not stored:
            raise Skipped(NO_TEXT)
        return [Cleaned(None, stored)]
    return [plain if stored == plain else Cleaned(plain, stored)]


def items(location: str, fields: Fields, name: str) -> Iterator[Record]:
    """Returns the items of a list in a record, which may have been spooled."""
    listed = fields[name]
    if isinstance(listed, Spool):
        return itertools.starmap(Record, listed)
    if not isinstance(listed, list):
        raise InvalidInput(f"{name}: must be a list.")
    return (Record(f"{location}, {name[:-1]} {n}", item) for n, item in enumerate(listed, 1))


def check_tree_size(messages: Sized) -> None:
    if len(messages) > limits.TREE_MESSAGES:
        raise TooLarge(f"the conversation has over {limits.TREE_MESSAGES:,} messages. Split it.")


def path_to(leaf: str, parents: Mapping[str, str | None]) -> list[str] | None:
    """Returns the ids from the root to `leaf`, or None if the tree is broken on the way."""
    path: list[str] = []
    id: str | None = leaf
    while id is not None:
        if id not in parents or len(path) == len(parents):
            return None
        path.append(id)
        id = parents[id]
    return path[::-1]


def branch_of(shown: Sequence[str], every: Iterable[str]) -> Branch:
    return Branch(shown, set(every).difference(shown))
