"""Remembers what was recalled for a question, so that its tool calls all get the same block."""

from collections.abc import Hashable, Sequence

from sqlalchemy import Connection

from longrecall.chat.recent import Recent
from longrecall.facts.store.records import parse_id
from longrecall.log import facts, messages
from longrecall.log.users import UserRow
from longrecall.prompt.block import Block

ShownFacts = frozenset[tuple[int, str]]
"""The id and text of each."""

_MAX_BLOCKS = 1024


class BlockCache:
    def __init__(self) -> None:
        self._blocks = Recent[Hashable, tuple[int, Block]](_MAX_BLOCKS)

    def get(self, user: UserRow, key: Hashable) -> Block | None:
        number, block = self._blocks.get((user.id, key)) or (0, None)
        # A user has no number before their first message, and another after an erasure.
        return block if number in (0, user.number) else None

    def put(self, user: UserRow, key: Hashable, block: Block) -> None:
        self._blocks.put((user.id, key), (user.number, block))


def is_intact(db: Connection, user: UserRow, block: Block, more: Sequence[str] = ()) -> bool:
    """Whether the block's messages and these `more` still exist, and its facts are unchanged."""
    ids = {*more, *(hit.id for hit in block.hits)}
    if ids - messages.rows_by_id(db, user, list(ids)).keys():
        return False
    return still_hold(db, user, facts_in(block))


def facts_in(block: Block) -> ShownFacts:
    return frozenset((parse_id(fact.id) or 0, fact.text) for fact in block.facts)


def still_hold(db: Connection, user: UserRow, shown: ShownFacts) -> bool:
    stored = facts.in_force_by_id(db, user, dict(shown)) if shown else {}
    return all(any(row.text == text for row in stored.get(id, ())) for id, text in shown)
