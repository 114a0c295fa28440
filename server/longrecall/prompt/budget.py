"""Spends a budget: first on the system prompt and the newest turn, then on what came before."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from longrecall.errors import OverBudget
from longrecall.messages import SortKey
from longrecall.prompt.block import Block
from longrecall.prompt.frame import SUMMARY_FRAME_TOKENS, framed_summary
from longrecall.prompt.groups import MessageGroup
from longrecall.prompt.message import FRAMING_TOKENS, REPLY_TOKENS, PromptMessage, tokens_of
from longrecall.prompt.strategies import StrategyConfig

_MIN_CUT_TOKENS = 50
"""Tool results are not worth cutting to less room than this."""
_PASSAGE_TOKENS = 200
"""What a long passage costs, with its date and speaker."""


@dataclass(frozen=True)
class Prompt:
    """A prompt that is being built. Its message groups are newest first."""

    config: StrategyConfig
    pinned: Sequence[PromptMessage]
    reserved: int
    """Tokens that are spent outside the messages: on the reply's start, and tool definitions."""
    newest: Sequence[MessageGroup]
    """The newest turn: the last user message and all that follows it."""
    window: Sequence[MessageGroup] = ()
    """The earlier messages that are shown verbatim."""
    older: Sequence[MessageGroup] = ()
    """The loaded messages before those, which the window may still take."""
    summary: str = ""
    summarised: Sequence[PromptMessage] = ()
    block: Block = field(default_factory=lambda: Block("", [], 0))

    @property
    def turns(self) -> list[PromptMessage]:
        return _in_order([*self.newest, *self.window])

    @property
    def ids(self) -> list[str]:
        return [id for message in self.turns for id in message.ids]

    @property
    def start(self) -> SortKey | None:
        """The sort key of the oldest message that is shown verbatim."""
        return min((each.sort_key for each in (*self.newest, *self.window)), default=None)

    @property
    def tokens(self) -> int:
        block = FRAMING_TOKENS + self.block.tokens if self.block.hits else 0
        return self.reserved + tokens_of([*self.pinned, *self.summarised, *self.turns]) + block

    @property
    def room(self) -> int:
        return self.config.budget - self.tokens

    @property
    def room_to_recall(self) -> int:
        return min(self.config.recall_budget, self.room) - FRAMING_TOKENS

    def around_block(self) -> tuple[list[PromptMessage], list[PromptMessage]]:
        """Returns the messages before the recalled block, and those after it."""
        ahead, window = [*self.pinned, *self.summarised], _in_order(self.window)
        if self.config.layout == "cache":
            return ahead + window, _in_order(self.newest)
        return ahead, window + _in_order(self.newest)


def enough_groups(config: StrategyConfig, groups: Iterable[MessageGroup]) -> list[MessageGroup]:
    """Takes groups, newest first, up to and including the first that can be in no prompt."""
    taken: list[MessageGroup] = []
    room, count, has_turn = config.budget, max(config.recent, config.fold_at or 0), False
    for group in groups:
        taken.append(group)
        if config.whole:
            continue
        count -= len(group.ids)
        shortest = _at_shortest(group).messages
        room = room - tokens_of(shortest) if count >= 0 and _fits(shortest, room) else -1
        if has_turn and room < 0:
            break
        has_turn |= group.opens_turn
    return taken


def begin(
    config: StrategyConfig,
    pinned: Sequence[PromptMessage],
    groups: Sequence[MessageGroup],
    reserved: int = 0,
) -> Prompt:
    """Returns a prompt with only what must be there, or raises OverBudget."""
    end = next((number for number, group in enumerate(groups, 1) if group.opens_turn), 0)
    prompt = Prompt(config, pinned, reserved + REPLY_TOKENS, groups[:end], older=groups[end:])
    if config.whole:
        if (prompt := _widened(prompt, prompt.older)).room < 0:
            raise _over(prompt, "The whole session needs", "choose another strategy")
        return prompt
    fitted = _cut_to(prompt.newest, config.budget - prompt.reserved - tokens_of(pinned))
    if fitted is None:
        shortest = replace(prompt, newest=[_at_shortest(each) for each in prompt.newest])
        raise _over(shortest, "The system prompt and the newest turn need", "shorten them")
    return replace(prompt, newest=fitted)


def with_window(prompt: Prompt) -> Prompt:
    """Adds as many recent messages as leave recall its share."""
    room, most = prompt.room - _recall_share(prompt), prompt.config.recent - len(prompt.ids)
    return _widened(prompt, _take(prompt.older, room, most))


def with_window_after(prompt: Prompt, fold: SortKey | None) -> Prompt:
    """Adds all that was said after the last fold. If that is too much, it starts a new fold.

    To fold is to move the older part of the window into the summary.
    """
    config, newest = prompt.config, len(prompt.ids)
    room = prompt.room - _recall_share(prompt)
    most = (config.fold_at - 1 if config.fold_at else config.recent) - newest
    if config.fold_at:
        room = min(room, config.fold_tokens - prompt.tokens)
    summary = min(config.summary_budget + SUMMARY_FRAME_TOKENS, prompt.room // 2)

    since = [group for group in prompt.older if fold is None or group.sort_key > fold]
    window = _take(since, room - summary if fold else room, most)
    if len(window) < len(since):
        # A fold must free enough that the next turns do not each need another.
        kept = config.recent / config.fold_at if config.fold_at else 1
        window = _take(prompt.older, int((room - summary) * kept), config.recent - newest)
    # The summary covers everything older, so the window must not grow later.
    return replace(prompt, window=window, older=())


def room_for_summary(prompt: Prompt) -> int:
    # `with_window_after` has kept this much free.
    room = min(prompt.room, (prompt.room + sum(each.tokens for each in prompt.window)) // 2)
    return min(prompt.config.summary_budget, room - SUMMARY_FRAME_TOKENS)


def with_summary(prompt: Prompt, text: str) -> Prompt:
    message = PromptMessage({"role": "user", "content": framed_summary(text)})
    return replace(prompt, summary=text, summarised=[message]) if text else prompt


def with_block(prompt: Prompt, block: Block) -> Prompt:
    """Adds the recalled passages, and gives the room that they leave back to the window."""
    prompt, recalled = replace(prompt, block=block), {hit.id for hit in block.hits}
    if not prompt.config.recall_budget:
        return prompt
    more = _take(prompt.older, prompt.room, prompt.config.recent - len(prompt.ids))
    return _widened(prompt, list(itertools.takewhile(lambda g: recalled.isdisjoint(g.ids), more)))


def _widened(prompt: Prompt, more: Sequence[MessageGroup]) -> Prompt:
    return replace(prompt, window=[*prompt.window, *more], older=prompt.older[len(more) :])


def _recall_share(prompt: Prompt) -> int:
    """Returns how many tokens the window must leave for recalled passages."""
    config = prompt.config
    by_count = (config.top_k or config.budget) * _PASSAGE_TOKENS
    return min(config.recall_budget, prompt.room // 2, by_count)


def _take(groups: Iterable[MessageGroup], room: int, most: int) -> list[MessageGroup]:
    """Takes groups until one does not fit. Long tool results are cut to half of the room left."""
    taken: list[MessageGroup] = []
    for group in groups:
        if (most := most - len(group.ids)) < 0:
            break
        if not _fits(group.messages, room):
            if room // 2 < _MIN_CUT_TOKENS or not (cut := _cut_to([group], room // 2)):
                break
            (group,) = cut
        taken.append(group)
        room -= group.tokens
    return taken


def _fits(messages: Iterable[PromptMessage], room: int) -> bool:
    for message in messages:
        if not message.fits(room):
            return False
        room -= message.tokens
    return room >= 0


def _cut_to(groups: Sequence[MessageGroup], room: int) -> list[MessageGroup] | None:
    """Cuts tool results, oldest first, until the groups fit. Returns None if they cannot."""
    if _fits(_in_order(groups), room):
        return list(groups)
    shortest = [_at_shortest(group) for group in groups]
    if not _fits(_in_order(shortest), room):
        return None
    room -= tokens_of(_in_order(shortest))
    for group, short in zip(groups, shortest, strict=True):
        for number in range(len(short.messages) - 1, 0, -1):
            room += short.messages[number].tokens
            short.messages[number] = result = group.messages[number].within(room)
            if result.cut:
                return shortest
            room -= result.tokens
    return shortest


def _at_shortest(group: MessageGroup) -> MessageGroup:
    first, *results = group.messages
    return MessageGroup(group.sort_key, [first, *(result.within(0) for result in results)])


def _in_order(newest_first: Sequence[MessageGroup]) -> list[PromptMessage]:
    return [message for group in reversed(newest_first) for message in group.messages]


def _over(prompt: Prompt, what: str, remedy: str) -> OverBudget:
    tools = prompt.reserved - REPLY_TOKENS
    return OverBudget(
        f"{what} {prompt.tokens} tokens{f', with {tools} of tool definitions' if tools else ''}, "
        f"and the budget is {prompt.config.budget}. Raise `budget`, or {remedy}.",
        tokens_needed=prompt.tokens,
    )
