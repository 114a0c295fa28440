"""Recalled passages as one dated block of text that fits a budget."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from longrecall.ranking import Find, hit_of
from longrecall.results import Hit
from longrecall.tokens import count_tokens


class Block(NamedTuple):
    text: str = ""
    hits: list[Hit] = []
    tokens: int = 0


def pack(
    finds: Iterable[Find], *, budget: int, top_k: int | None, now: datetime, zone: ZoneInfo
) -> Block:
    block = Block("", [], 0)
    for find in finds:
        if len(block.hits) == top_k:
            break
        hits = sorted([*block.hits, hit_of(find)], key=lambda hit: hit.timestamp)
        lines = [
            f"► {h.timestamp.astimezone(zone):%F} {h.name or h.role}: {h.text}\n" for h in hits
        ]
        text = f'<recalled today="{now.astimezone(zone):%F}">\n{"".join(lines)}</recalled>'
        if (tokens := count_tokens(text)) > budget:
            break
        block = Block(text, hits, tokens)
    return block
