"""Judges how much memory a turn needs, and of which kind."""

from typing import NamedTuple, Self

from longrecall.facts.model import TurnKind
from longrecall.ranking.query import Query
from longrecall.ranking.weights import WEIGHTS
from longrecall.text.english.queries import has_arithmetic

_W = WEIGHTS.selection


class Need(NamedTuple):
    turn: TurnKind
    looks_back: bool = False
    """Whether the query has the form of a lookup, whatever the classifier takes it for."""
    may_be_idle: bool = False
    """Whether it is a lookup only if something matches, as "knock knock" is not."""

    @classmethod
    def of(cls, query: Query, turn: TurnKind) -> Self:
        if query.kind == "small talk":
            return cls(TurnKind(no_memory=1, task=0, past=0, profile=0, statement=0))
        looking_up = turn._replace(no_memory=0, task=0, statement=0, past=1 - turn.profile)
        # "Present ideas" is a lookup, but facts bear on it as on any task.
        either = turn._replace(no_memory=0, past=turn.past + turn.no_memory)
        if not query.about_user:
            return cls(looking_up, looks_back=True)
        if turn.no_memory >= _W["surely_no_memory"] and not (query.identifiers or query.resumes):
            # "Oops" and "happy Friday" only have the form of a lookup.
            return cls(turn)
        idle = turn.no_memory > _W["no_memory_at"]
        if (query.period and query.period.past) or query.resumes:
            # The year in "Who won the cup in 1998?" is not when the user said something.
            idle |= bool(query.period and not query.period.recent)
            idle &= not (query.personal or query.of_saying or query.resumes)
            return cls(looking_up if query.identifiers else either, True, idle)
        if (query.identifiers or query.kind == "key words") and not has_arithmetic(query.text):
            return cls(looking_up if query.identifiers else either, True, idle)
        if query.personal and query.of_saying and query.of_the_past and not query.tells:
            return cls(either, looks_back=True)
        if query.personal and turn.past > turn.statement:
            # A question with "I" or "my" is seldom general knowledge, whatever its subject.
            own = turn.no_memory * _W["own_if_personal"]
            return cls(turn._replace(no_memory=turn.no_memory - own, past=turn.past + own))
        return cls(turn)

    @property
    def for_task(self) -> bool:
        return self.turn.task + self.turn.profile > 0.5 and not self.looks_back

    @property
    def task(self) -> float:
        """How sure it is that something is to be done. In doubt, a query is ranked as a lookup."""
        likely, least = self.turn.task + self.turn.statement, _W["task_from"]
        return 0 if self.looks_back else max(likely - least, 0) / (1 - least)

    @property
    def fact_share(self) -> float:
        """The share of the room that facts may take first. A question needs passages more."""
        wanting = self.turn.task + self.turn.profile + self.turn.no_memory
        return min(wanting / _W["task_for_all_facts"], 1)

    def passage_tokens(self, confidence: float) -> float:
        """Returns how many tokens of earlier messages the turn is likely to need."""
        if self._is_idle(confidence):
            return 0
        turn = self.turn
        need = max(
            turn.past + turn.statement * _W["statement_need"], self.looks_back * _W["plain_need"]
        )
        usual = _W["need_tokens_at_even_odds"] * need / max(1 - need, 1e-6)
        usual += _W["task_tokens"] * (turn.task + turn.profile)
        # What looks like general knowledge may be the user's own, so a sure match gets some room.
        least = _W["tokens_of_a_sure_match"] + _W["tokens_if_in_doubt"] * (1 - turn.no_memory)
        least *= confidence > _W["sure_confidence"]
        if confidence > _W["certain_confidence"]:
            least += min(_W["tokens_if_certain"] * (1 - turn.no_memory), _W["most_if_certain"])
        return max(usual * max(1 - turn.no_memory / _W["no_memory_at"], 0) ** 2, least)

    def most_facts(self, confidence: float) -> int | None:
        """A lookup of something that was never discussed gets few facts but the standing ones."""
        if self._is_idle(confidence):
            return 0
        is_unknown = self.looks_back and confidence <= _W["unknown_confidence"]
        return int(_W["facts_if_unknown"]) if is_unknown else None

    def _is_idle(self, confidence: float) -> bool:
        return self.may_be_idle and confidence <= _W["idle_confidence"]
