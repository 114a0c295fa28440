"""Remembers what was recalled for a question, so that its tool calls all get the same block."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence

from sqlalchemy import Connection

from longrecall.facts.store.records import parse_id
from longrecall.log import facts, messages
from longrecall.log.users import UserRow
from longrecall.prompt.block import Block

_MAX_BLOCKS = 1024


class BlockCache:
    def __init__(self) -> None:
        self._blocks: OrderedDict[Hashable, tuple[int, Block]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, user: UserRow, key: Hashable) -> Block | None:
        with self._lock:
            number, block = self._blocks.get((user.id, key), (0, None))
        # A user has no number before their first message, and another after an erasure.
        return block if number in (0, user.number) else None

    def put(self, user: UserRow, key: Hashable, block: Block) -> None:
        with self._lock:
            self._blocks[user.id, key] = user.number, block
            self._blocks.move_to_end((user.id, key))
            if len(self._blocks) > _MAX_BLOCKS:
                self._blocks.popitem(last=False)


def is_intact(db: Connection, user: UserRow, block: Block, more: Sequence[str] = ()) -> bool:
    """Whether the block's messages and these `more` still exist, and its facts are unchanged."""
    ids = {*more, *(hit.id for hit in block.hits)}
    if ids - messages.rows_by_id(db, user, list(ids)).keys():
        return False
    shown = {parse_id(fact.id) or 0: fact.text for fact in block.facts}
    stored = facts.in_force_by_id(db, user, shown) if shown else {}
    return all(any(row.text == text for row in stored.get(id, ())) for id, text in shown.items())
