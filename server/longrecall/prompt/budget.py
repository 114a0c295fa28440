"""Spends a budget: first on the system prompt and the newest turn, then on what came before."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from longrecall.errors import OverBudget
from longrecall.messages import SortKey
from longrecall.prompt.alternation import OPENING, joined, runs_of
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

    @cached_property
    def turns(self) -> list[PromptMessage]:
        return _in_order([*self.newest, *self.window])

    @cached_property
    def ids(self) -> list[str]:
        return [id for message in self.turns for id in message.ids]

    @property
    def start(self) -> SortKey | None:
        """The sort key of the oldest message that is shown verbatim."""
        return min((each.sort_key for each in (*self.newest, *self.window)), default=None)

    @cached_property
    def tokens(self) -> int:
        """The count before messages are joined, which is never below the count after."""
        block = FRAMING_TOKENS + self.block.tokens if self.block.text else 0
        messages = [*self.pinned, *self.summarised, *self._opening(), *self.turns]
        return self.reserved + tokens_of(messages) + block

    @property
    def room(self) -> int:
        return self.config.budget - self.tokens

    @property
    def room_to_recall(self) -> int:
        return min(self.config.memory_budget, self.room) - FRAMING_TOKENS

    def rendered(self) -> tuple[list[PromptMessage], int]:
        """Returns the messages to send, and how many of them come before the block's place."""
        ahead, window = [*self.pinned, *self.summarised], _in_order(self.window)
        block = [self.block.as_message()] if self.block.text else []
        late = self.config.layout == "cache" and bool(self.newest)
        if not (self.summarised or (block and not late)):
            window = self._opening() + window
        ahead, after = (ahead + window, []) if late else (ahead, window)
        after = [*block, *after, *_in_order(self.newest)]
        runs, place = runs_of(ahead + after), len(runs_of(ahead))
        if place and any(runs[place - 1][-1] is message for message in after):
            place -= 1
        return [joined(run) for run in runs], place

    def _opening(self) -> list[PromptMessage]:
        return [OPENING] if self.window and not self.window[-1].opens_turn else []


def enough_groups(config: StrategyConfig, groups: Iterable[MessageGroup]) -> list[MessageGroup]:
    """Takes groups, newest first, up to and including the first that can be in no prompt."""
    taken: list[MessageGroup] = []
    room, count, has_turn = config.budget, max(config.recent, config.fold_at or 0), False
    for group in groups:
        taken.append(group)
        if config.whole:
            continue
        count -= len(group.ids)
        if config.elastic and not has_turn:
            has_turn = group.opens_turn
            continue
        if len(group.messages) > 1 or not _fits(group.messages, room):
            group = _at_shortest(_without_media(group))
        room = room - group.tokens if count >= 0 and _fits(group.messages, room) else -1
        if has_turn and room < 0:
            break
        has_turn |= group.opens_turn
    return taken


def begin(
    config: StrategyConfig,
    pinned: Sequence[PromptMessage],
    groups: Sequence[MessageGroup],
    reserved: int = 0,
    block: Block | None = None,
) -> Prompt:
    """Returns a prompt with only what must be there, or raises OverBudget.

    A `block` is kept if it can be made to fit.
    """
    end = next((number for number, group in enumerate(groups, 1) if group.opens_turn), 0)
    prompt = Prompt(config, pinned, reserved + REPLY_TOKENS, groups[:end], older=groups[end:])
    if config.elastic:
        more, fold = prompt.tokens, config.fold_tokens
        config = replace(config, budget=config.budget + more, fold_tokens=fold + more)
        prompt = replace(prompt, config=config)
    if config.whole:
        whole = _widened(prompt, prompt.older)
        if whole.room < 0:
            whole = _widened(prompt, [_without_media(group) for group in prompt.older])
        if whole.room < 0:
            raise _over(whole, "The whole session needs", "choose another strategy")
        return (
            replace(whole, block=block) if block and block.tokens <= whole.room_to_recall else whole
        )
    room = config.budget - prompt.reserved - tokens_of(pinned)
    if block and (fitted := _cut_to(prompt.newest, room - FRAMING_TOKENS - block.tokens)):
        return replace(prompt, newest=fitted, block=block)
    if (fitted := _cut_to(prompt.newest, room)) is None:
        shortest = replace(prompt, newest=[_at_shortest(each) for each in prompt.newest])
        raise _over(shortest, "The system prompt and the newest turn need", "shorten them")
    return replace(prompt, newest=fitted)


def with_window(prompt: Prompt) -> Prompt:
    """Adds as many whole turns as leave recall its share.

    A turn that is larger than that share, such as a paste, could not be recalled whole. It may
    take most of the share.
    """
    share, most = _recall_share(prompt), prompt.config.recent
    wider = _widened(prompt, _take(prompt, prompt.room - share, most))
    if share > (least := max(prompt.room // 16, _PASSAGE_TOKENS)):
        more = _take(wider, wider.room - least, most)
        turn = more[: next((n for n, group in enumerate(more, 1) if group.opens_turn), 0)]
        if sum(group.tokens for group in turn if len(group.messages) == 1) > share:
            return _widened(wider, turn)
    return wider


def with_window_after(prompt: Prompt, fold: SortKey | None) -> Prompt:
    """Adds all that was said after the last fold. If that is too much, it starts a new fold.

    To fold is to move the older part of the window into the summary.
    """
    config = prompt.config
    room = prompt.room - _recall_share(prompt)
    most = config.fold_at - 1 if config.fold_at else config.recent
    if config.fold_at:
        room = min(room, config.fold_tokens - prompt.tokens)
    summary = min(config.summary_budget + SUMMARY_FRAME_TOKENS, prompt.room // 2)

    since = [group for group in prompt.older if fold is None or group.sort_key > fold]
    window = _take(prompt, room - summary if fold else room, most, len(since))
    if len(window) < len(since):
        # A fold must free enough that the next turns do not each need another.
        kept = config.recent / config.fold_at if config.fold_at else 1
        window = _take(prompt, int((room - summary) * kept), config.recent)
    # The summary covers everything older, so the window must not grow later.
    return replace(prompt, window=window, older=())


def room_for_summary(prompt: Prompt) -> int:
    # `with_window_after` has kept this much free.
    room = min(prompt.room, replace(prompt, window=()).room // 2)
    return min(prompt.config.summary_budget, room - SUMMARY_FRAME_TOKENS)


def with_summary(prompt: Prompt, text: str) -> Prompt:
    message = PromptMessage({"role": "user", "content": framed_summary(text)})
    return replace(prompt, summary=text, summarised=[message]) if text else prompt


def with_block(prompt: Prompt, block: Block) -> Prompt:
    """Adds the facts and passages, and gives the room that they leave back to the window."""
    prompt, recalled = replace(prompt, block=block), {hit.id for hit in block.hits}
    recalled.update(source for fact in block.facts for source in fact.sources)
    if not prompt.config.memory_budget:
        return prompt
    unrecalled = itertools.takewhile(lambda group: recalled.isdisjoint(group.ids), prompt.older)
    return _widened(prompt, _take(prompt, prompt.room, prompt.config.recent, len([*unrecalled])))


def _widened(prompt: Prompt, more: Sequence[MessageGroup]) -> Prompt:
    if not more:
        return prompt
    return replace(prompt, window=[*prompt.window, *more], older=prompt.older[len(more) :])


def _recall_share(prompt: Prompt) -> int:
    """Returns how many tokens the window must leave for facts and recalled passages."""
    config = prompt.config
    by_count = (config.top_k or config.budget) * _PASSAGE_TOKENS
    wanted = min(config.recall_budget, by_count) + config.fact_budget
    return max(min(wanted - prompt.block.tokens, prompt.room // 2), 0)


def _take(prompt: Prompt, room: int, most: int, end: int | None = None) -> list[MessageGroup]:
    """Takes whole turns from `prompt.older[:end]`, until the prompt would show `most` messages.

    Pictures that do not fit are named instead. Long tool results are cut to half of the room left.
    """
    taken: list[MessageGroup] = []
    most -= len(prompt.ids)
    for group in prompt.older[:end]:
        if (most := most - len(group.ids)) < 0:
            break
        if not (
            _fits(group.messages, room) or _fits((group := _without_media(group)).messages, room)
        ):
            if room // 2 < _MIN_CUT_TOKENS or not (cut := _cut_to([group], room // 2)):
                break
            (group,) = cut
        taken.append(group)
        room -= group.tokens
    # The assistant may come first only if it began the session, or if the user never spoke.
    may_open = len(taken) == len(prompt.older) or not prompt.newest
    while taken and not (taken[-1].opens_turn or (may_open and room >= OPENING.tokens)):
        room, may_open = room + taken.pop().tokens, not prompt.newest
    return taken


def _without_media(group: MessageGroup) -> MessageGroup:
    return MessageGroup(group.sort_key, [message.without_media() for message in group.messages])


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
