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
from longrecall.words import spell

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]


class Links(NamedTuple):
    """The newer facts that belong with one fact."""

    repeats: Rows
    """These say the same again. The newest comes first."""
    updates: Rows
    """These may replace it. The strongest link comes first."""


@dataclass(frozen=True, eq=False)
class FactColumns:
    """Each array has a row for each fact, from the oldest to the newest."""

    mean: Floats
    centred: Floats
    """These are the vectors less the mean, at unit length. They are zero for unreadable text."""
    subjects: Floats
    change: Floats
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
    rows_by_term: dict[str, Rows]
    links: dict[int, Links] = field(default_factory=dict)
    """A fact's links are computed when it is first chosen, as all pairs would take too long."""

    @classmethod
    def build(
        cls,
        model: FactModel,
        texts: Sequence[str],
        vectors: ArrayLike,
        lasting: ArrayLike,
        instruction: ArrayLike,
        pinned: ArrayLike,
    ) -> Self:
        """Takes the facts from the oldest to the newest. An added fact has a `lasting` of 1."""
        examples_mean = model.features.mean
        matrix = np.asarray(vectors, np.float32).reshape(len(texts), len(examples_mean))
        readable = np.array([model.can_read(text) for text in texts], bool)
        wordings = _number_wordings(texts)
        distinct = readable & (wordings == np.arange(len(texts)))
        # Without the prior, a user's only fact would be the mean, and nothing would be left of it.
        mean = matrix[distinct].sum(axis=0) + tuning.PRIOR_FACTS * examples_mean
        mean /= int(distinct.sum()) + tuning.PRIOR_FACTS
        kinds = model.classify_sentences(texts, matrix)
        terms = [terms_of(text) for text in texts]
        lasting = np.asarray(lasting, np.float32)
        constraint = np.array([kind.constraint for kind in kinds], np.float32)
        prior = tuning.LASTING_WEIGHT * np.log(np.maximum(lasting, tuning.KEEP_THRESHOLD))
        return cls(
            mean=mean,
            centred=unit(matrix - mean) * readable[:, None],
            subjects=model.classify_subjects(matrix) * readable[:, None],
            change=np.array([kind.change for kind in kinds], np.float32),
            lasting=lasting,
            constraint=constraint,
            prior=prior + tuning.CONSTRAINT_WEIGHT * constraint,
            wordings=wordings,
            instruction=np.asarray(instruction, bool),
            pinned=np.asarray(pinned, bool),
            tokens=[
                len(text) // tuning.CHARACTERS_PER_TOKEN + tuning.LINE_TOKENS for text in texts
            ],
            readable=readable,
            openings=_number_openings(texts),
            terms=terms,
            rows_by_term=_invert(terms),
        )

    def __len__(self) -> int:
        return len(self.terms)


def terms_of(text: str) -> frozenset[str]:
    stems, identifiers = spell(text[: tuning.MAX_READ_CHARACTERS])
    return frozenset(stems + identifiers)


def unit(vectors: Floats) -> Floats:
    lengths = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    scaled: Floats = vectors / np.maximum(lengths, np.float32(1e-9))
    return scaled


def _number_wordings(texts: Sequence[str]) -> Rows:
    first_rows: dict[str, int] = {}
    wordings = (" ".join(text.lower().split()).rstrip(".!。") for text in texts)
    return np.array(
        [first_rows.setdefault(each, row) for row, each in enumerate(wordings)], np.intp
    )


def _number_openings(texts: Sequence[str]) -> Rows:
    """Numbers each text by the first row that begins as it does, or by its own if it is long."""
    first_rows: dict[tuple[str, ...], int] = {}
    numbers = np.arange(len(texts), dtype=np.intp)
    for row, text in enumerate(texts):
        words = text.lower().split()
        if len(words) <= 2 * tuning.OPENING_WORDS:
            numbers[row] = first_rows.setdefault(tuple(words[: tuning.OPENING_WORDS]), row)
    return numbers


def _invert(terms: Sequence[frozenset[str]]) -> dict[str, Rows]:
    rows = defaultdict(list)
    for row, of_fact in enumerate(terms):
        for term in of_fact:
            rows[term].append(row)
    return {term: np.array(having, np.intp) for term, having in rows.items()}
