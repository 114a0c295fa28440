"""Shares the room for memory between facts and recalled passages, and shows no text twice."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from longrecall.facts.chosen import ChosenFact, FactGroup
from longrecall.facts.tuning import INSTRUCTION_SHARE
from longrecall.prompt.block import Block, pack
from longrecall.prompt.facts import FactFrame
from longrecall.ranking.ranker import ScoredPassage
from longrecall.ranking.weights import WEIGHTS
from longrecall.results import Hit
from longrecall.text.features import line_tokens

_W = WEIGHTS.selection


class Room(NamedTuple):
    """How many tokens each part may take."""

    total: int
    facts: int
    relevant_facts: int
    """What facts that are not standing may take ahead of the passages."""
    passages: int
    top_k: int | None


def pack_memory(
    groups: Sequence[FactGroup],
    ranked: Iterable[ScoredPassage],
    room: Room,
    *,
    for_task: bool,
    now: datetime,
    zone: ZoneInfo,
) -> Block:
    """Packs the facts that have a share, then the passages, then more facts if there is room.

    A task needs only the sentence that states a fact, so its left-over facts follow as passages.
    A question needs the message around it, so a fact that stands in a passage gets no line.
    """
    frame = FactFrame(groups, zone)
    left_over = [group for group in groups if not frame.take(group, _share(group, room, for_task))]

    framed, also_hits = frame.chosen, list[Hit]()
    # A caller who asks for a number of passages gets them as passages.
    staying = [each for each in framed if each.is_standing or (for_task and room.top_k is None)]
    ranked = _without(staying, ranked, for_task, also_hits)
    quotes = (group.as_passage() for group in left_over if for_task and group.is_quote)
    budget = min(room.passages, room.total - frame.tokens)
    then = _without(framed, quotes, for_task, [])
    block = pack(ranked, budget=budget, top_k=room.top_k, now=now, zone=zone, then=then)

    recalled = "\0".join([hit.text for hit in block.hits] + [fact.text for fact in block.facts])
    in_passages = {c.fact.id: c for group in groups for c in group if c.fact.text in recalled}
    for group in () if for_task else left_over:
        new = [each for each in group if each.fact.id not in in_passages]
        frame.take(new, min(room.facts, room.total - block.tokens))
    facts = frame.render(without=[each for each in in_passages.values() if not each.is_standing])

    shown = [*block.facts, *(each.fact for each in (*frame.chosen, *in_passages.values()))]
    hits = sorted([*block.hits, *also_hits][: room.top_k], key=lambda hit: hit.timestamp)
    return Block(
        text=facts.text + block.text if block.text else facts.text.removesuffix("\n"),
        hits=hits if also_hits else block.hits,
        tokens=facts.tokens + block.tokens,
        facts=sorted({fact.id: fact for fact in shown}.values(), key=lambda fact: fact.timestamp),
    )


def _share(group: FactGroup, room: Room, for_task: bool) -> int:
    """Returns how large the frame may grow with this group, before the passages get their turn."""
    if not group.is_standing:
        return room.relevant_facts
    if for_task or any(each.fact.pinned for each in group):
        return room.facts
    # Many instructions must not crowd out the answer to a question.
    return min(room.facts, max(int(room.total * INSTRUCTION_SHARE), room.relevant_facts))


def _without(
    facts: Sequence[ChosenFact], ranked: Iterable[ScoredPassage], for_task: bool, whole: list[Hit]
) -> Iterator[ScoredPassage]:
    """Cuts standing facts out of the passages. For a task, drops those that add nothing else.

    A passage that is nothing but one of the facts is shown by it, and is added to `whole`.
    """
    standing = [each.fact.text for each in facts if each.is_standing]
    texts = [each.fact.text for each in facts]

    def trimmed(scored: ScoredPassage) -> list[ScoredPassage]:
        text = scored.passage.text
        if scored.passage.role != "user" or not any(map(text.__contains__, texts)):
            return [scored]
        if text.strip() in texts:
            if scored.passage.id > 0 and all(hit.id != scored.passage.message for hit in whole):
                whole.append(scored.hit())
            return []
        for fact in standing:
            text = max(text.split(fact), key=len)
        least = _W["rest_characters_for_task" if for_task else "rest_characters"]
        if len(text) < least or text.strip() in texts or (for_task and scored.in_passing):
            return []
        if text == scored.passage.text:
            return [scored]
        passage = scored.passage._replace(
            text=text.strip(), excerpt=True, previous=None, id=-abs(scored.passage.id)
        )
        return [scored._replace(passage=passage, tokens=line_tokens(passage.text))]

    for scored in ranked if texts else ():
        if not (scored.context or scored.corrections):
            yield from trimmed(scored)
            continue
        context = itertools.chain.from_iterable(map(trimmed, scored.context))
        corrections = tuple(itertools.chain.from_iterable(map(trimmed, scored.corrections)))
        if kept := trimmed(scored):
            yield kept[0]._replace(context=tuple(context), corrections=corrections)
        else:
            yield from (*corrections, *context)
    if not texts:
        yield from ranked
