"""Recalls the block for a model call, and keeps it the same through a turn's tool calls."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, cast

from longrecall import limits
from longrecall.errors import NotFound
from longrecall.integrations.calls import UserMemory
from longrecall.requests import PromptOptions, RecallOptions
from longrecall.results import Fact, Hit, Recall

_MAX_TURNS = 1024


class Blocks:
    def __init__(self, options: PromptOptions) -> None:
        self._options = options
        self._turns = OrderedDict[tuple[str, str, int], Recall]()
        self._lock = threading.Lock()

    async def recall(
        self, memory: UserMemory, session: str, question: str | None, shown: int, *, opens: bool
    ) -> Recall:
        """`shown` counts the session's newest messages that the model is sent anyway.

        `opens` says that this is the turn's first model call.
        """
        # The framework builds the prompt, so the window only keeps its messages out of the block.
        options: RecallOptions = {"strategy": "recall", "budget": limits.BUDGET, "system": ""}
        options["recent"] = shown
        options.update(cast(RecallOptions, self._options))
        if shown or options.get("scope") == "session":
            options["session"] = session
        recall = await memory.call(memory.verbs.recall, question, **options)

        turn = memory.user, session, hash(question)
        earlier = None if opens else self._turns.get(turn)
        if earlier and await _is_intact(memory, earlier, recall):
            return earlier
        with self._lock:
            self._turns.pop(turn, None)
            self._turns[turn] = recall.model_copy(update={"messages": [], "recent": []})
            if len(self._turns) > _MAX_TURNS:
                self._turns.popitem(last=False)
        return recall


def with_block(block: str, content: str | Sequence[Any], part: object) -> str | list[Any]:
    """Puts the block ahead of a user's content. `part` is the block, as an item of a list."""
    return f"{block}\n\n{content}" if isinstance(content, str) else [part, *content]


async def _is_intact(memory: UserMemory, earlier: Recall, latest: Recall) -> bool:
    """Whether none of it was deleted or changed. Only what was not found again is looked up."""
    found = {(hit.id, hit.text) for hit in latest.recalled}
    for hit in earlier.recalled:
        if (hit.id, hit.text) not in found and not await _is_stored(memory, hit):
            return False
    return await _are_known(memory, [fact for fact in earlier.facts if fact not in latest.facts])


async def _is_stored(memory: UserMemory, hit: Hit) -> bool:
    try:
        message = await memory.call(memory.verbs.message, hit.id)
    except NotFound:
        return False
    return message.recallable and hit.text in message.text


async def _are_known(memory: UserMemory, facts: list[Fact]) -> bool:
    after = None
    while facts:
        page = await memory.call(memory.verbs.facts.list, limit=limits.PAGE, after=after)
        facts = [fact for fact in facts if fact not in page.facts]
        if not (after := page.next):
            break
    return not facts
