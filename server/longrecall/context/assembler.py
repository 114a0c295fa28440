"""Spends a budget: on the system prompt and the newest turn, then on all that came before."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from longrecall.context.block import Block
from longrecall.context.exchanges import Exchange
from longrecall.context.plan import Plan
from longrecall.context.shown import FRAMING_TOKENS, REPLY_TOKENS, Shown, tokens_of
from longrecall.context.summary import FRAME_TOKENS, Summary, framed
from longrecall.errors import OverBudget
from longrecall.messages import SortKey

_LEAST_WORTH_CUTTING_TO = 50
_PASSAGE_TOKENS = 200
"""A long passage, with its date and speaker."""


@dataclass(frozen=True)
class Prompt:
    """A prompt in the making. Its exchanges are newest first."""

    plan: Plan
    pinned: Sequence[Shown]
    newest: Sequence[Exchange]
    reserved: int
    """Tokens that are spent beside the messages: on the reply's start, and tool definitions."""
    window: Sequence[Exchange] = ()
    spare: Sequence[Exchange] = ()
    """What the window takes next, if recall leaves room."""
    summary: str = ""
    summarised: Sequence[Shown] = ()
    block: Block = field(default_factory=lambda: Block("", [], 0))

    @property
    def turns(self) -> list[Shown]:
        return _in_order([*self.newest, *self.window])

    @property
    def ids(self) -> list[str]:
        return [id for message in self.turns for id in message.ids]

    @property
    def start(self) -> SortKey | None:
        """The place of the oldest message that is shown as a turn."""
        return min((each.sort_key for each in (*self.newest, *self.window)), default=None)

    @property
    def tokens(self) -> int:
        block = FRAMING_TOKENS + self.block.tokens if self.block.hits else 0
        return self.reserved + tokens_of([*self.pinned, *self.summarised, *self.turns]) + block

    @property
    def room(self) -> int:
        return self.plan.budget - self.tokens

    @property
    def room_to_recall(self) -> int:
        return min(self.plan.recall_budget, self.room) - FRAMING_TOKENS

    def around_block(self) -> tuple[list[Shown], list[Shown]]:
        """The messages ahead of the recalled block, and those after it."""
        ahead, window = [*self.pinned, *self.summarised], _in_order(self.window)
        if self.plan.layout == "cache":
            return ahead + window, _in_order(self.newest)
        return ahead, window + _in_order(self.newest)


def begin(
    plan: Plan, pinned: Sequence[Shown], exchanges: Iterator[Exchange], reserved: int = 0
) -> tuple[Prompt, Iterator[Exchange]]:
    """A prompt of what must be there, and the exchanges that are older."""
    newest: list[Exchange] = []
    for exchange in exchanges:
        newest.append(exchange)
        if exchange.opens_turn:
            break
    else:
        newest, exchanges = [], iter(newest)
    prompt = Prompt(plan, pinned, newest, reserved + REPLY_TOKENS)
    if plan.whole:
        prompt = replace(prompt, window=list(exchanges))
        if prompt.room < 0:
            raise _over(prompt, "The whole session needs", "choose another strategy")
    elif (fitted := _cut_to(newest, plan.budget - prompt.reserved - tokens_of(pinned))) is None:
        shortest = replace(prompt, newest=[_at_shortest(each) for each in newest])
        raise _over(shortest, "The system prompt and the newest turn need", "shorten them")
    else:
        prompt = replace(prompt, newest=fitted)
    return prompt, exchanges


def with_window(prompt: Prompt, older: Iterator[Exchange]) -> Prompt:
    """Adds the recent messages that leave recall its share."""
    if prompt.plan.whole:
        return prompt
    older, again = itertools.tee(older)
    most = prompt.plan.recent - len(prompt.ids)
    prompt = replace(prompt, window=_take(older, prompt.room - _recall_share(prompt), most))
    if not prompt.plan.recall_budget:
        return prompt
    rest = itertools.islice(again, len(prompt.window), None)
    return replace(prompt, spare=_take(rest, prompt.room, prompt.plan.recent - len(prompt.ids)))


def with_window_after(prompt: Prompt, older: Iterator[Exchange], fold: Summary | None) -> Prompt:
    """Adds all that has been said since the last fold or, if that is too much, folds again."""
    plan, newest = prompt.plan, len(prompt.ids)
    older, again = itertools.tee(older)
    room = prompt.room - _recall_share(prompt)
    most = (plan.fold_at - 1 if plan.fold_at else plan.recent) - newest
    if plan.fold_at:
        room = min(room, plan.fold_tokens - prompt.tokens)
    summary = min(plan.summary_budget + FRAME_TOKENS, prompt.room // 2)

    unfolded = itertools.takewhile(
        lambda each: fold is None or each.sort_key > fold.sort_key, older
    )
    since, beyond = itertools.tee(unfolded)
    window = _take(since, room - summary if fold else room, most)
    if next(itertools.islice(beyond, len(window), None), None):
        # A fold must free enough that the next turns do not each need another.
        kept = plan.recent / plan.fold_at if plan.fold_at else 1
        window = _take(again, int((room - summary) * kept), plan.recent - newest)
    return replace(prompt, window=window)


def with_summary(prompt: Prompt, summary: Summary) -> Prompt:
    # `with_window_after` has kept this much free.
    room = min(prompt.room, (prompt.room + sum(each.tokens for each in prompt.window)) // 2)
    text = summary.text(min(prompt.plan.summary_budget, room - FRAME_TOKENS))
    message = Shown({"role": "user", "content": framed(text)})
    return replace(prompt, summary=text, summarised=[message]) if text else prompt


def with_block(prompt: Prompt, block: Block) -> Prompt:
    """Adds the recalled passages, and gives the room that they leave back to the window."""
    prompt = replace(prompt, block=block)
    room, window, recalled = prompt.room, list(prompt.window), {hit.id for hit in block.hits}
    for exchange in prompt.spare:
        if (room := room - exchange.tokens) < 0 or recalled.intersection(exchange.ids):
            break
        window.append(exchange)
    return replace(prompt, window=window, spare=())


def _recall_share(prompt: Prompt) -> int:
    """What the window must leave for recalled passages."""
    plan = prompt.plan
    return min(plan.recall_budget, prompt.room // 2, (plan.top_k or plan.budget) * _PASSAGE_TOKENS)


def _take(exchanges: Iterator[Exchange], room: int, most: int) -> list[Exchange]:
    """The first that fit, with no gap. Oversized tool results get half of the room that is left."""
    taken: list[Exchange] = []
    while most > 0 and (exchange := next(exchanges, None)):
        if (most := most - len(exchange.ids)) < 0:
            break
        if not _fits(exchange.messages, room):
            if room // 2 < _LEAST_WORTH_CUTTING_TO or not (cut := _cut_to([exchange], room // 2)):
                break
            (exchange,) = cut
        taken.append(exchange)
        room -= exchange.tokens
    return taken


def _fits(messages: Iterable[Shown], room: int) -> bool:
    for message in messages:
        if not message.fits(room):
            return False
        room -= message.tokens
    return room >= 0


def _cut_to(exchanges: Sequence[Exchange], room: int) -> list[Exchange] | None:
    """These with their tool results cut, oldest first, or None if even that is too much."""
    if _fits(_in_order(exchanges), room):
        return list(exchanges)
    shortest = [_at_shortest(exchange) for exchange in exchanges]
    if not _fits(_in_order(shortest), room):
        return None
    room -= tokens_of(_in_order(shortest))
    for exchange, short in zip(exchanges, shortest, strict=True):
        for number in range(len(short.messages) - 1, 0, -1):
            room += short.messages[number].tokens
            short.messages[number] = result = exchange.messages[number].within(room)
            if result.cut:
                return shortest
            room -= result.tokens
    return shortest


def _at_shortest(exchange: Exchange) -> Exchange:
    first, *results = exchange.messages
    return Exchange(exchange.sort_key, [first, *(result.within(0) for result in results)])


def _in_order(newest_first: Sequence[Exchange]) -> list[Shown]:
    return [message for exchange in reversed(newest_first) for message in exchange.messages]


def _over(prompt: Prompt, what: str, remedy: str) -> OverBudget:
    tools = prompt.reserved - REPLY_TOKENS
    return OverBudget(
        f"{what} {prompt.tokens} tokens{f', with {tools} of tool definitions' if tools else ''}, "
        f"and the budget is {prompt.plan.budget}. Raise `budget`, or {remedy}.",
        tokens_needed=prompt.tokens,
    )
