"""A fact that is ready to be packed into a prompt."""

from typing import NamedTuple

from longrecall.ranking.ranker import ScoredPassage
from longrecall.results import Fact
from longrecall.text.passages import Passage


class ChosenFact(NamedTuple):
    fact: Fact
    passage: Passage
    """The fact as if it were a passage of its message. Its id is negative."""
    tokens: int
    """What its text costs on a line."""

    @property
    def is_standing(self) -> bool:
        """Whether it belongs in every prompt."""
        return self.fact.pinned or self.fact.kind == "instruction"

    @property
    def is_quote(self) -> bool:
        return self.fact.origin == "said"

    def as_passage(self) -> ScoredPassage:
        return ScoredPassage(self.passage, 0.0, self.tokens)


class FactGroup(tuple[ChosenFact, ...]):
    """A fact and the newer ones that may replace it, oldest first. It is shown whole or not."""

    @property
    def is_standing(self) -> bool:
        return any(each.is_standing for each in self)

    @property
    def is_quote(self) -> bool:
        return all(each.is_quote for each in self)

    def as_passage(self) -> ScoredPassage:
        oldest, *newer = (each.as_passage() for each in self)
        return oldest._replace(corrections=tuple(reversed(newer)))
