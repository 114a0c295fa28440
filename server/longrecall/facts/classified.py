"""A sentence together with its vector and what the classifier takes it for."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from longrecall.facts import tuning
from longrecall.facts.classifier import Floats
from longrecall.facts.model import FactModel, SentenceKind

Embed = Callable[[Sequence[str]], Floats]


class Classified(NamedTuple):
    text: str
    vector: Floats
    kind: SentenceKind


def classify(texts: Sequence[str], model: FactModel, embed: Embed) -> list[Classified]:
    if not texts:
        return []
    starts = [text[: tuning.MAX_FACT_CHARACTERS].removesuffix(":") for text in texts]
    vectors = embed(starts)
    return list(map(Classified, texts, vectors, model.classify_sentences(starts, vectors)))
