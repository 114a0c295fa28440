"""What is slow to work out from a fact's text. It is stored with a fact that is found."""

import struct
from collections.abc import Sequence
from typing import NamedTuple, Self

from longrecall.facts import tuning
from longrecall.facts.classifier import Floats
from longrecall.facts.model import FactModel
from longrecall.text.english.facts import NAME
from longrecall.text.terms import tokenize

_PROBABILITIES = struct.Struct("<ff")


class Traits(NamedTuple):
    constraint: float
    change: float
    """These two are the probabilities of `SentenceKind`."""
    terms: frozenset[str]
    names: frozenset[str]
    """Those of its terms that have a capital inside the sentence."""

    def to_bytes(self) -> bytes:
        words = "\n".join(" ".join(sorted(each)) for each in (self.terms, self.names))
        return _PROBABILITIES.pack(self.constraint, self.change) + words.encode()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        constraint, change = _PROBABILITIES.unpack_from(stored)
        terms, _, names = stored[_PROBABILITIES.size :].decode().partition("\n")
        return cls(constraint, change, frozenset(terms.split()), frozenset(names.split()))


def traits_of(model: FactModel, texts: Sequence[str], vectors: Floats) -> list[Traits]:
    return [
        Traits(kind.constraint, kind.change, terms_of(text), terms_of(" ".join(NAME.findall(text))))
        for text, kind in zip(texts, model.classify_sentences(texts, vectors), strict=True)
    ]


def terms_of(text: str) -> frozenset[str]:
    stems, identifiers = tokenize(text[: tuning.MAX_READ_CHARACTERS])
    return frozenset(stems + identifiers)
