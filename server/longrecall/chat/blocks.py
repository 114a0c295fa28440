"""Remembers what was recalled for a question, so that its tool calls all get the same block."""

import threading
from collections import OrderedDict
from collections.abc import Hashable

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
