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

_MIN_REST_CHARACTERS = 15
_MIN_REST_FOR_A_TASK = 200


class Room(NamedTuple):
    """How many tokens each part may take."""

    total: int
    facts: int
    relevant_facts: int
    """Pinned facts and instructions may take all of `facts`. Others stop at this."""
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
    """Packs the facts, and then the passages. Facts that are left over follow as passages.

    A task needs only the sentence that states a fact. A question needs the message around it.
    """
    frame, left_over = FactFrame(groups, zone), []
    for group in groups:
        standing = any(each.is_standing for each in group)
        limit = min(room.total, room.facts if standing else room.relevant_facts)
        if not frame.take(group, limit) and all(each.is_quote for each in group):
            left_over.append(group)

    framed = frame.chosen
    staying = [each for each in framed if for_task or each.is_standing]
    also_hits: list[Hit] = []
    least = _MIN_REST_FOR_A_TASK if for_task else _MIN_REST_CHARACTERS
    ranked = _without(staying, ranked, least, also_hits)
    sentences = _without(framed, map(_as_passage, left_over if for_task else ()), least, [])
    budget = min(room.passages, room.total - frame.tokens)
    block = pack(ranked, budget=budget, top_k=room.top_k, now=now, zone=zone, then=sentences)

    texts = [hit.text for hit in block.hits]
    moved = [e for e in framed if e not in staying and any(e.fact.text in text for text in texts)]
    facts = frame.render(without=moved)
    hits = sorted([*block.hits, *also_hits][: room.top_k], key=lambda hit: hit.timestamp)
    return Block(
        text=facts.text + block.text if block.text else facts.text.removesuffix("\n"),
        hits=hits if also_hits else block.hits,
        tokens=facts.tokens + block.tokens,
        facts=sorted((each.fact for each in framed), key=lambda fact: fact.timestamp),
    )


def _as_passage(group: Sequence[ChosenFact]) -> ScoredPassage:
    oldest, *newer = (each.as_passage() for each in group)
    return oldest._replace(corrections=tuple(reversed(newer)))


def _without(
    facts: Sequence[ChosenFact], ranked: Iterable[ScoredPassage], least: int, whole: list[Hit]
) -> Iterator[ScoredPassage]:
    """Cuts these facts out of the passages, and drops a rest of under `least` characters.

    A passage that is nothing but one of the facts is shown by it, and is added to `whole`.
    """
    texts = [each.fact.text for each in facts]

    def trimmed(scored: ScoredPassage) -> list[ScoredPassage]:
        text = passage_text = scored.passage.text
        if scored.passage.role == "user":
            for fact in texts:
                if fact in text:
                    text = max(text.split(fact), key=len).strip()
        if text is passage_text:
            return [scored]
        if passage_text.strip() in texts and scored.passage.id > 0:
            if all(hit.id != scored.passage.message for hit in whole):
                whole.append(scored.hit())
            return []
        passage = scored.passage._replace(
            text=text, excerpt=True, previous=None, id=-abs(scored.passage.id)
        )
        return [scored._replace(passage=passage, tokens=line_tokens(text))] * (len(text) >= least)

    for scored in ranked if texts else ():
        context = itertools.chain.from_iterable(map(trimmed, scored.context))
        corrections = tuple(itertools.chain.from_iterable(map(trimmed, scored.corrections)))
        if kept := trimmed(scored):
            yield kept[0]._replace(context=tuple(context), corrections=corrections)
        else:
            yield from (*corrections, *context)
    if not texts:
        yield from ranked
