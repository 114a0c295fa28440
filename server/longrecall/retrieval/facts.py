"""Gets the facts that bear on a query, and judges how much else the query needs."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from longrecall.facts.choice import choose_facts
from longrecall.facts.chosen import ChosenFact
from longrecall.facts.columns import Mask
from longrecall.facts.links import group_with_newer
from longrecall.facts.model import TurnKind
from longrecall.facts.store.cache import FactCache, UserFacts
from longrecall.facts.tuning import LINK_PASSAGE_THRESHOLD
from longrecall.log import Log
from longrecall.log.facts import FactRow
from longrecall.log.users import UserRow
from longrecall.ranking.query import Query
from longrecall.ranking.ranker import ScoredPassage
from longrecall.ranking.weights import WEIGHTS
from longrecall.retrieval.retriever import ParsedQuery, with_tags_checked
from longrecall.text.passages import Filter

_W = WEIGHTS.selection
_SUM = re.compile(r"\b\d+ ?(?:[x×*+÷^] ?\d|% of \d| [-/] \d)")


@dataclass(frozen=True)
class Choice:
    """The facts for one recall."""

    turn: TurnKind
    looks_back: bool
    groups: list[list[ChosenFact]] = field(default_factory=list)
    """In order of priority. A group is a fact and the newer ones that may replace it."""
    _facts: UserFacts | None = None
    _admitted: Mask | None = None

    @property
    def for_task(self) -> bool:
        return self.turn.task + self.turn.profile > 0.5 and not self.looks_back

    @property
    def fact_share(self) -> float:
        """The share of the room that facts may take. A question needs passages more."""
        wanting = self.turn.task + self.turn.profile + self.turn.no_memory
        return min(wanting / _W["task_for_all_facts"], 1)

    def passage_tokens(self, confidence: float) -> float:
        """Returns how many tokens of earlier messages the turn is likely to need."""
        turn = self.turn
        need = max(
            turn.past + turn.statement * _W["statement_need"], self.looks_back * _W["plain_need"]
        )
        usual = _W["need_tokens_at_even_odds"] * need / max(1 - need, 1e-6)
        usual += _W["task_tokens"] * (turn.task + turn.profile)
        # What looks like general knowledge may be the user's own, so a sure match gets a line.
        least = _W["tokens_of_a_sure_match"] * (confidence > _W["sure_confidence"])
        return max(usual * max(1 - turn.no_memory / _W["no_memory_at"], 0) ** 2, least)

    def worth_showing(self, confidence: float) -> list[list[ChosenFact]]:
        """A lookup of something that was never discussed gets only the first few other facts."""
        if not self.looks_back or confidence > _W["unknown_confidence"]:
            return self.groups
        standing = [group for group in self.groups if any(each.is_standing for each in group)]
        others = [group for group in self.groups if not any(each.is_standing for each in group)]
        return standing + others[: int(_W["facts_if_unknown"])]

    def told_to(self, parsed: ParsedQuery) -> ParsedQuery:
        """Adds the best facts to the query, so that the messages which state them rank higher."""
        said = (
            first.passage for first, *_ in self.groups if first.is_quote and not first.is_standing
        )
        facts = list(itertools.islice(said, int(WEIGHTS.retrieval["facts"])))
        return parsed._replace(query=replace(parsed.query, facts=facts))

    def with_newer(
        self, ranked: Iterable[ScoredPassage], query: Query, confidence: float
    ) -> Iterator[ScoredPassage]:
        """Ties each passage that states a fact to the newer facts on the same subject.

        A fact that a person has reworded takes the place of the passage that stated it.
        """
        facts, admitted = self._facts, self._admitted
        if (
            facts is None
            or admitted is None
            or query.of_the_past
            or query.speakers
            or query.identifiers
        ):
            yield from ranked
            return
        for scored in ranked:
            passage = scored.passage
            stated = [n for n in facts.by_message.get(passage.message, ()) if admitted[n]]
            if any(_is_reworded(facts.rows[n], passage.text) for n in stated):
                continue
            clear = (n for n in stated if facts.rows[n].lasting >= LINK_PASSAGE_THRESHOLD)
            if stated := [n for n in clear if facts.rows[n].text in passage.text]:
                groups = group_with_newer(stated, facts.columns, admitted)
                rows = sorted({n for group in groups for n in group} - set(stated), reverse=True)
                quotes = (
                    each for each in (facts.chosen(n, admitted) for n in rows) if each.is_quote
                )
                newer = [each.as_passage()._replace(fact=each.fact) for each in quotes]
                if newer and confidence <= _W["unknown_confidence"]:
                    # It is too unlikely to help to be worth all that must come with it.
                    continue
                scored = scored._replace(corrections=(*scored.corrections, *newer))
            yield scored


@dataclass(frozen=True)
class FactRetriever:
    log: Log
    cache: FactCache

    def choose(
        self, user: UserRow, parsed: ParsedQuery, budget: int, shown: Collection[str]
    ) -> Choice:
        """`shown` are the ids of the messages that stand in the prompt anyway."""
        model, query = self.cache.model, parsed.query
        turn, looks_back = _kind_of_turn(model.classify_turn(query.text, parsed.vector), query)
        if not budget or not (facts := self.cache.of(user)).rows:
            return Choice(turn, looks_back)
        passing = self._admitted(facts, parsed.filter)
        admitted = passing.copy()
        for message in facts.by_message.keys() & shown:
            for row in facts.by_message[message]:
                if facts.rows[row].origin == "said":
                    admitted[facts.by_id[facts.rows[row].id]] = False
        groups = choose_facts(
            query.text,
            parsed.vector,
            facts.columns,
            model,
            budget=budget,
            admitted=admitted,
            turn=turn,
        )
        chosen = [[facts.chosen(row, passing) for row in group] for group in groups]
        return Choice(turn, looks_back, chosen, facts, admitted)

    def _admitted(self, facts: UserFacts, filter: Filter) -> Mask:
        if filter == Filter(filter.roles) and "user" in (filter.roles or ["user"]):
            return np.ones(len(facts.rows), bool)
        passages = facts.passages
        if filter.tags:
            with self.log.read() as db:
                passages = with_tags_checked(db, passages, filter)
        admitted = np.array([filter.admits(passage) for passage in passages], bool)
        for number, row in enumerate(facts.rows):
            if not row.sequence:
                # With no message for a filter to judge, what is standing is in every prompt.
                admitted[number] |= row.pinned or row.kind == "instruction"
            elif row.origin == "extracted":
                admitted[number] = admitted[facts.by_id[row.id]].all()
        return admitted


def _is_reworded(fact: FactRow, passage: str) -> bool:
    """Whether a passage says little but the old wording of a fact that a person has changed."""
    return bool(fact.said) and fact.said in passage and len(passage) < 2 * len(fact.said)


def _kind_of_turn(turn: TurnKind, query: Query) -> tuple[TurnKind, bool]:
    """Also says whether the query plainly asks for earlier messages, whatever it is taken for."""
    is_sum = _SUM.search(query.text)
    if query.speakers or query.about != "user" or (query.identifiers and not is_sum):
        return turn._replace(no_memory=0, task=0, statement=0, past=1 - turn.profile), True
    period = query.period and query.period.past
    if period or query.resumes or (query.kind == "key words" and not is_sum):
        # "Present ideas" is a lookup, but facts bear on it as on any task.
        return turn._replace(no_memory=0, past=turn.past + turn.no_memory), True
    return turn, False
