"""A parsed query: its subject, whose words it asks about, which days, and what kind of answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from longrecall.ranking.corpus import Corpus
from longrecall.text.english.dates import Days
from longrecall.text.english.queries import About, Kind
from longrecall.text.flags import Flag


class Period(NamedTuple):
    """`since` and `until` are in microseconds, and both are included."""

    since: int
    until: int
    days: Days
    past: bool
    """False for the "today" of "What should I cook today?", which is not when it was said."""
    recent: bool
    """People are sure of a date in the last two weeks, and misremember older ones."""


class MatchedFact(NamedTuple):
    """A sentence of the user's that bears on a query."""

    sequence: int
    """Its message's sequence number."""
    text: str
    vector: bytes
    lasting: float
    subject: float
    """From 0 to 1, as it gets likelier to share the query's subject."""


@dataclass(frozen=True)
class Query:
    text: str
    """The text to embed."""
    term_weights: dict[int, float]
    """Its terms in order. Each weighs 1, or less if it was added from the recent turns."""
    identifiers: list[int]
    kind: Kind
    about: About
    speakers: list[str]
    """The speakers whom it names."""
    wants: list[Flag]
    period: Period | None
    tells: bool
    """Whether it starts with news of the user."""
    personal: bool
    """Whether it has a word such as "I" or "my"."""
    of_saying: bool
    """Whether it asks what was said, rather than what happened."""
    of_the_past: bool
    resumes: bool
    """Whether it asks where the last conversation stopped."""
    german: dict[int, int] = field(default_factory=dict)
    """The German stem of each term, unless the query is clearly English."""
    readable: bool = True
    """Whether the model can read its script. If not, its vector means nothing."""
    facts: Sequence[MatchedFact] = ()
    """The user's facts that bear most on it, the best first."""
    task: float = 0
    """The probability that it asks for something to be done, rather than looked up."""

    def in_known_terms(self, corpus: Corpus) -> Self:
        """Takes each term's German stem instead, where more of the user's passages have that."""
        count = corpus.frequencies.get
        known = {t: stem for t, stem in self.german.items() if count(stem, 0) > count(t, 0)}
        weights = {known.get(term, term): weight for term, weight in self.term_weights.items()}
        return replace(self, term_weights=weights)

    @property
    def words(self) -> list[int]:
        return list(self.term_weights)

    @property
    def about_user(self) -> bool:
        """Whether the answer is likely to be in the user's own words."""
        return self.about == "user" and not self.speakers

    @property
    def has_subject(self) -> bool:
        """False for "What did I say yesterday?", where similarity to the query means nothing."""
        return bool(self.term_weights) or not (self.period or self.resumes)
