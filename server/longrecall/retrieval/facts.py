"""Gets the facts that bear on a query."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from longrecall.facts import tuning
from longrecall.facts.choice import FactScores, best_rows, choose_facts, score_facts
from longrecall.facts.chosen import FactGroup
from longrecall.facts.columns import Mask
from longrecall.facts.links import group_with_newer
from longrecall.facts.store.cache import FactCache, UserFacts
from longrecall.log import Log
from longrecall.log.users import UserRow
from longrecall.ranking.query import MatchedFact, Query
from longrecall.ranking.ranker import ScoredPassage
from longrecall.ranking.weights import WEIGHTS
from longrecall.retrieval.need import Need
from longrecall.retrieval.retriever import ParsedQuery, with_tags_checked
from longrecall.text.passages import Filter

_W = WEIGHTS.selection


@dataclass(frozen=True)
class Choice:
    """The facts for one recall."""

    need: Need
    groups: list[FactGroup] = field(default_factory=list)
    """In order of priority."""
    _matched: list[MatchedFact] = field(default_factory=list)
    _facts: UserFacts | None = None
    _admitted: Mask | None = None

    def worth_showing(self, confidence: float) -> list[FactGroup]:
        if (most := self.need.most_facts(confidence)) is None:
            return self.groups
        others = [group for group in self.groups if not group.is_standing]
        return [group for group in self.groups if group.is_standing] + others[:most]

    def told_to(self, parsed: ParsedQuery) -> ParsedQuery:
        """Adds the best facts to the query, so that the messages which state them rank higher."""
        task = self.need.task * (parsed.query.kind != "statement")
        return parsed._replace(query=replace(parsed.query, facts=self._matched, task=task))

    def with_newer(
        self, ranked: Iterable[ScoredPassage], query: Query, confidence: float
    ) -> Iterator[ScoredPassage]:
        """Ties each passage that states a fact to the newer facts on the same subject.

        A fact that a person has reworded takes the place of the passage that stated it, and one
        that they have dismissed takes that passage along.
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
            if any(_is_all(each, passage.text) for each in facts.outdated.get(passage.message, ())):
                continue
            clear = (n for n in stated if facts.rows[n].lasting >= tuning.LINK_PASSAGE_THRESHOLD)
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
        self, user: UserRow, parsed: ParsedQuery, budget: int = 0, shown: Collection[str] = ()
    ) -> Choice:
        """`shown` are the ids of the messages that stand in the prompt anyway."""
        model, query = self.cache.model, parsed.query
        need = Need.of(query, model.classify_turn(query.text, parsed.vector))
        if not (budget or query.about_user):
            return Choice(need)
        if not (facts := self.cache.of(user)).rows:
            return Choice(need, [], [], facts, np.zeros(0, bool)) if budget else Choice(need)
        passing = self._admitted(facts, parsed.filter)
        admitted = passing.copy()
        for message in facts.by_message.keys() & shown:
            for row in facts.by_message[message]:
                if facts.rows[row].origin == "said":
                    admitted[facts.by_id[facts.rows[row].id]] = False
        scores = score_facts(query.text, parsed.vector, facts.columns, model)
        matched = _matched(facts, scores, admitted) if query.about_user else []
        if not budget:
            return Choice(need, [], matched)
        groups = choose_facts(
            scores.total, facts.columns, need.turn, budget=budget, admitted=admitted
        )
        chosen = [FactGroup(facts.chosen(row, passing) for row in group) for group in groups]
        return Choice(need, chosen, matched, facts, admitted)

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


def _matched(facts: UserFacts, scores: FactScores, admitted: Mask) -> list[MatchedFact]:
    best = best_rows(scores.total, admitted & (scores.total > -np.inf), WEIGHTS.retrieval["facts"])
    rows = zip(map(facts.rows.__getitem__, best), scores.subject[best].tolist(), strict=True)
    return [
        MatchedFact(row.sequence, row.text, row.vector, row.lasting, subject)
        for row, subject in rows
        if row.origin == "said"
    ]


def _is_all(sentence: str, passage: str) -> bool:
    """Whether a passage says little but this sentence."""
    return sentence in passage and len(passage) < 2 * len(sentence)
