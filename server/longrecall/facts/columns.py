"""One user's facts as arrays, with all that can be computed before a query arrives."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from longrecall.facts import tuning
from longrecall.facts.classifier import Floats
from longrecall.facts.model import FactModel
from longrecall.facts.traits import Traits, traits_of
from longrecall.text.sentences import plain_wording

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]


class Links(NamedTuple):
    """The newer facts that belong with one fact."""

    repeats: Rows
    """These say the same again. The newest comes first."""
    updates: Rows
    """These may replace it. The strongest link comes first."""


class Described(NamedTuple):
    """What follows from one fact's text alone, and so outlasts a change to the user's others."""

    vector: Floats
    traits: Traits
    subjects: Floats
    readable: bool
    tokens: int
    wording: str
    opening: str
    """Its first words if it is short, and otherwise ""."""


@dataclass(frozen=True, eq=False)
class FactColumns:
    """Each array has a row for each fact, from the oldest to the newest."""

    mean: Floats
    centred: Floats
    """These are the vectors less the mean, at unit length. They are zero for unreadable text."""
    subjects: Floats
    change: Floats
    """This is how much a fact reads like news that replaces an older one."""
    length: Floats
    """This is 0 for a short fact, and grows with the logarithm of its tokens."""
    constraint: Floats
    lasting: Floats
    prior: Floats
    """This is the part of the score that does not depend on the query."""
    instruction: Mask
    pinned: Mask
    readable: Mask
    wordings: Rows
    """Facts that differ only in case, spacing or a final stop have the same number here."""
    openings: Rows
    """Short facts that begin with the same words have the same number here."""
    tokens: list[int]
    terms: list[frozenset[str]]
    names: list[frozenset[str]]
    rows_by_term: dict[str, list[int]]
    links: dict[int, Links] = field(default_factory=dict)
    """A fact's links are computed when it is first chosen, as all pairs would take too long."""

    @classmethod
    def build(
        cls,
        model: FactModel,
        facts: Sequence[Described],
        lasting: ArrayLike,
        instruction: ArrayLike,
        pinned: ArrayLike,
    ) -> Self:
        """Takes the facts from the oldest to the newest. An added fact has a `lasting` of 1."""
        examples_mean = model.features.mean
        matrix = _stack([fact.vector for fact in facts], len(examples_mean))
        readable = np.array([fact.readable for fact in facts], bool)
        wordings = _first_rows([fact.wording for fact in facts])
        distinct = readable & (wordings == np.arange(len(facts)))
        # Without the prior, a user's only fact would be the mean, and nothing would be left of it.
        mean = matrix[distinct].sum(axis=0) + tuning.PRIOR_FACTS * examples_mean
        mean /= int(distinct.sum()) + tuning.PRIOR_FACTS
        lasting = np.asarray(lasting, np.float32)
        constraint = np.array([fact.traits.constraint for fact in facts], np.float32)
        prior = tuning.LASTING_WEIGHT * np.log(np.maximum(lasting, tuning.KEEP_THRESHOLD))
        change = np.array([fact.traits.change for fact in facts], np.float32)
        tokens = np.array([fact.tokens for fact in facts], np.float32)
        terms = [fact.traits.terms for fact in facts]
        openings = _first_rows([fact.opening or row for row, fact in enumerate(facts)])
        # Many facts may begin with "I really like", and none of them replaces another.
        is_common = np.bincount(openings)[openings] > tuning.MAX_FACTS_SHARING
        return cls(
            mean=mean,
            centred=unit(matrix - mean) * readable[:, None],
            subjects=_stack([fact.subjects for fact in facts], len(model.subjects.bias)),
            # Terse news, such as "sold it", seldom looks lasting, but is a change if it does last.
            change=change / np.sqrt(np.maximum(lasting, tuning.KEEP_THRESHOLD)),
            length=np.log(np.maximum(tokens / tuning.SHORT_FACT_TOKENS, 1)),
            lasting=lasting,
            constraint=constraint,
            prior=prior + tuning.CONSTRAINT_WEIGHT * constraint,
            wordings=wordings,
            instruction=np.asarray(instruction, bool),
            pinned=np.asarray(pinned, bool),
            tokens=[fact.tokens for fact in facts],
            readable=readable,
            openings=np.where(is_common, np.arange(len(facts)), openings),
            terms=terms,
            names=[fact.traits.names for fact in facts],
            rows_by_term=_invert(terms),
        )

    def __len__(self) -> int:
        return len(self.terms)


def describe(
    model: FactModel, texts: Sequence[str], vectors: ArrayLike, stored: Sequence[bytes] = ()
) -> list[Described]:
    """`stored` has the bytes of each text's traits, which are empty if they are not known."""
    matrix = np.asarray(vectors, np.float32).reshape(len(texts), len(model.features.mean))
    traits = {row: Traits.from_bytes(each) for row, each in enumerate(stored) if each}
    rest = [row for row in range(len(texts)) if row not in traits]
    traits.update(zip(rest, traits_of(model, [texts[n] for n in rest], matrix[rest]), strict=True))
    readable = [model.can_read(text) for text in texts]
    subjects = model.classify_subjects(matrix) * np.array(readable, bool)[:, None]
    described = []
    for row, text in enumerate(texts):
        words = text.lower().split()
        tokens = len(text) // tuning.CHARACTERS_PER_TOKEN + tuning.LINE_TOKENS
        opening = words[: tuning.OPENING_WORDS] if len(words) <= 2 * tuning.OPENING_WORDS else []
        about = matrix[row], traits[row], subjects[row], readable[row], tokens
        described.append(Described(*about, plain_wording(text), " ".join(opening)))
    return described


def unit(vectors: Floats) -> Floats:
    lengths = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    scaled: Floats = vectors / np.maximum(lengths, np.float32(1e-9))
    return scaled


def _stack(rows: Sequence[Floats], width: int) -> Floats:
    return np.array(rows, np.float32).reshape(len(rows), width)


def _first_rows(keys: Sequence[object]) -> Rows:
    """Numbers each key by the first row that has it."""
    first: dict[object, int] = {}
    return np.array([first.setdefault(key, row) for row, key in enumerate(keys)], np.intp)


def _invert(terms: Sequence[frozenset[str]]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, of_fact in enumerate(terms):
        for term in of_fact:
            rows[term].append(row)
    return dict(rows)
