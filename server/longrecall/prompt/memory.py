"""Shares the room for memory between facts and recalled passages, and shows no text twice."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from longrecall.facts.chosen import ChosenFact
from longrecall.prompt.block import Block, pack
from longrecall.prompt.facts import FactFrame
from longrecall.ranking.ranker import ScoredPassage
from longrecall.results import Hit
from longrecall.text.features import line_tokens

_LEADING_PASSAGES = 8
"""So many of the best passages are expected to fit, and their facts to need no line."""
_MIN_REST_CHARACTERS = 15
_MIN_CHARACTERS_FOR_A_TASK = 120
_FRAME_TOKENS = 100


class Room(NamedTuple):
    """How many tokens each part may take."""

    total: int
    facts: int
    relevant_facts: int
    """Pinned facts and instructions may take all of `facts`. Others stop at this, unless the
    passages leave more."""
    passages: int
    top_k: int | None


def pack_memory(
    groups: Sequence[Sequence[ChosenFact]],
    ranked: Iterable[ScoredPassage],
    room: Room,
    *,
    for_task: bool,
    now: datetime,
    zone: ZoneInfo,
) -> Block:
    """Packs the facts, and then the passages. For a task, left-over facts follow as passages.

    A task needs only the sentence that states a fact, if the rest is on another subject. A
    question needs the message around it, so a fact that stands in a passage gets no line.
    """
    ranked = iter(ranked)
    leading = [] if for_task else list(itertools.islice(ranked, _LEADING_PASSAGES))
    expected = _facts_in(groups, [scored.passage.text for scored in leading])
    spare = room.total - room.passages
    if not for_task and len(leading) < _LEADING_PASSAGES:
        spare = room.total - 2 * sum(scored.tokens for scored in leading) - _FRAME_TOKENS
    frame, left_over = FactFrame(groups, zone), []
    for group in groups:
        standing = any(each.is_standing for each in group)
        limit = min(room.facts, room.total if standing else max(room.relevant_facts, spare))
        if not standing and group[0].fact.id in expected:
            continue
        if not frame.take(group, limit) and all(each.is_quote for each in group):
            left_over.append(group)

    framed, also_hits = frame.chosen, list[Hit]()
    # A caller who asks for a number of passages gets them as passages.
    staying = [each for each in framed if each.is_standing or (for_task and room.top_k is None)]
    ranked = _without(staying, itertools.chain(leading, ranked), for_task, also_hits)
    sentences = _without(framed, map(_as_passage, left_over if for_task else ()), for_task, [])
    budget = min(room.passages, room.total - frame.tokens)
    block = pack(ranked, budget=budget, top_k=room.top_k, now=now, zone=zone, then=sentences)

    in_passages = _facts_in(groups, [h.text for h in block.hits] + [f.text for f in block.facts])
    facts = frame.render(without=[each for each in in_passages.values() if not each.is_standing])
    shown = {id: each.fact for id, each in in_passages.items() if id in expected}
    shown |= {fact.id: fact for fact in (*block.facts, *(each.fact for each in framed))}
    hits = sorted([*block.hits, *also_hits][: room.top_k], key=lambda hit: hit.timestamp)
    return Block(
        text=facts.text + block.text if block.text else facts.text.removesuffix("\n"),
        hits=hits if also_hits else block.hits,
        tokens=facts.tokens + block.tokens,
        facts=sorted(shown.values(), key=lambda fact: fact.timestamp),
    )


def _facts_in(groups: Sequence[Sequence[ChosenFact]], texts: list[str]) -> dict[str, ChosenFact]:
    joined = "\0".join(texts)
    return {each.fact.id: each for group in groups for each in group if each.fact.text in joined}


def _as_passage(group: Sequence[ChosenFact]) -> ScoredPassage:
    oldest, *newer = (each.as_passage() for each in group)
    return oldest._replace(corrections=tuple(reversed(newer)))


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
        least = _MIN_CHARACTERS_FOR_A_TASK if for_task else _MIN_REST_CHARACTERS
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
