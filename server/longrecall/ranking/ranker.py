"""Orders candidates by how well they bear on a query."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from longrecall.fields import moment_at
from longrecall.passages import Passage
from longrecall.ranking.corpus import Corpus
from longrecall.ranking.query import Query
from longrecall.results import Hit
from longrecall.words import WORD
from longrecall_embeddings import Vectors


class Find(NamedTuple):
    passage: Passage
    score: float
    tokens: int
    """Of its text on a line of the block."""
    explain: dict[str, float] | None = None
    companions: tuple["Find", ...] = ()
    """Without these it would mislead, so they are packed with it or it is left out."""


def hit_of(find: Find) -> Hit:
    passage = find.passage
    return Hit(
        id=passage.message,
        session=passage.session,
        role=passage.role,
        name=passage.name,
        timestamp=moment_at(passage.timestamp),
        text=passage.text,
        excerpt=passage.excerpt,
        score=find.score,
        explain=find.explain,
    )


class Ranking:
    def __init__(self, finds: list[Find]) -> None:
        self._finds = finds
        self.confidence = min(max(finds[0].score, 0.0), 1.0) if finds else 0.0

    def best(self, top_k: int, explain: bool) -> list[Hit]:
        firsts: dict[str, Find] = {}
        for find in self._finds:
            firsts.setdefault(find.passage.message, find)
        return [hit_of(find) for find in list(firsts.values())[:top_k]]

    def relevant(self, explain: bool) -> Iterator[Find]:
        return (find for find in self._finds if find.score > 0.2)


def rank(
    query: Query,
    vector: Vectors,
    candidates: Sequence[Passage],
    corpus: Corpus,
    admitted: Callable[[Passage], bool],
) -> Ranking:
    idf = corpus.idf(query.words)
    finds = []
    for passage in filter(admitted, candidates):
        score = sum(idf.get(w, 0) * n for w, n in np.frombuffer(passage.words, WORD).tolist())
        score /= sum(idf.values()) or 1
        if passage.vector:
            score += float(np.frombuffer(passage.vector, np.float16) @ vector)
        finds.append(Find(passage, score, int.from_bytes(passage.traits, "little")))
    return Ranking(sorted(finds, key=lambda find: -find.score))
