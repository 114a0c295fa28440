"""From a query to a ranking: candidates from the index, their text from the log, the ranker."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from longrecall.fields import microseconds
from longrecall.index import Search
from longrecall.log import Log, passages, sessions, vocabulary
from longrecall.log.users import Owner
from longrecall.memory.indexer import Indexer
from longrecall.messages import Message
from longrecall.passages import Filter, Passage, tags_of
from longrecall.ranking import Corpus, Pool, Query, Ranking, Scale, may_correct, read_query
from longrecall.requests import Lookup
from longrecall_embeddings import Encoder, Vectors

_CANDIDATES = 40
_MOST_CANDIDATES = 2500
_NEIGHBOURS = 2
_ENDING = 8
_LIKE_THE_FACT = 5

_scale_of = lru_cache(maxsize=2)(Scale.measure)


class Finder:
    def __init__(self, log: Log, indexer: Indexer, encoder: Encoder) -> None:
        self._log = log
        self._indexer = indexer
        self._encoder = encoder
        self._scale = _scale_of(encoder)

    def find(
        self,
        owner: Owner,
        text: str,
        lookup: Lookup,
        *,
        wanted: int,
        recent: Sequence[Message] = (),
        shown: Collection[str] = (),
    ) -> Ranking:
        """Ranks enough passages for about `wanted` hits.

        `recent` is the end of the conversation, oldest first. Messages in `shown` are never hits.
        """
        with self._log.read() as db:
            speakers = vocabulary.speakers_of(db, owner.number)
            names = {name for role, name in speakers if name and role != "tool"}
            zone = ZoneInfo(lookup.timezone)
            query = read_query(text, now=lookup.now, zone=zone, recent=recent, speakers=names)
            corpus = Corpus(owner.passages, vocabulary.frequencies(db, owner.number, query.words))
        vector = self._scale.aim(self._encoder.encode_query(query.text))

        filter = _filter_of(lookup)
        # Testing each point's role would double the cost of a search, so only do it if it matters.
        every_role = sum(n for (role, _), n in speakers.items() if role in lookup.roles)
        searched = replace(filter, roles=None) if every_role == owner.passages else filter
        ending = self._ending(owner, lookup) if query.resumes else []

        def rank(candidates: list[Passage]) -> Ranking:
            unseen = [passage for passage in candidates if passage.message not in shown]
            return Ranking(Pool(query, vector, unseen, corpus, filter.admits, self._scale, ending))

        limit = min(max(_CANDIDATES, wanted), _MOST_CANDIDATES)
        while True:
            found = self._indexer.search(owner, _searches(query, vector, corpus, searched, limit))
            ranking = rank(self._read(owner, set(ending).union(*found), _NEIGHBOURS))
            if limit == _MOST_CANDIDATES or not _crowded(found, limit, ranking, wanted):
                break
            limit = min(4 * limit, _MOST_CANDIDATES)
        if corrections := self._further_corrections(owner, ranking, searched):
            return rank(ranking.pool.passages + corrections)
        return ranking

    def _further_corrections(self, owner: Owner, ranking: Ranking, filter: Filter) -> list[Passage]:
        """A correction is often more like the fact that it corrects than like the query."""
        fact = ranking.standing_fact
        if not (fact and fact.vector) or ranking.pool.size == owner.passages:
            return []
        vector = np.frombuffer(fact.vector, "<f2").astype(np.float32)
        [found] = self._indexer.search(owner, [Search(vector, filter, _LIKE_THE_FACT)])
        new = self._read(owner, set(found).difference(ranking.pool.fields["id"]), 0)
        return [passage for passage in new if may_correct(passage, fact)]

    def _ending(self, owner: Owner, lookup: Lookup) -> list[int]:
        """The last passages of the previous session, newest first."""
        with self._log.read() as db:
            last = sessions.previous(db, owner.number, lookup.session, microseconds(lookup.now))
            return [p.id for p in passages.ending(db, owner.number, last or "", _ENDING)]

    def _read(self, owner: Owner, ids: Collection[int], neighbours: int) -> list[Passage]:
        if not ids:
            return []
        with self._log.read() as db:
            return passages.around(db, owner.number, list(ids), neighbours)


def _crowded(found: list[list[int]], limit: int, ranking: Ranking, wanted: int) -> bool:
    """Whether copies, recent turns or a few long messages have taken up a search's places."""
    full, eligible = [ids for ids in found if len(ids) == limit], ranking.eligible
    few_messages = len(ranking.pool.messages.starts) < wanted
    return any(few_messages or len(eligible.intersection(ids)) < _CANDIDATES // 4 for ids in full)


def _filter_of(lookup: Lookup) -> Filter:
    return Filter(
        roles=tuple(lookup.roles),
        session=lookup.session if lookup.scope == "session" else None,
        since=microseconds(lookup.since) if lookup.since else None,
        until=microseconds(lookup.until) if lookup.until else None,
        tags=tags_of(lookup.metadata),
    )


def _searches(
    query: Query, vector: Vectors, corpus: Corpus, filter: Filter, limit: int
) -> list[Search]:
    searches = [Search(vector, filter, limit)]
    if weights := corpus.idf(query.words):
        weights = {word: idf * query.emphasis[word] for word, idf in weights.items()}
        searches.append(Search(weights, filter, limit))
    if query.period and query.period.past:
        since, until = query.period.since, query.period.until
        dated = replace(
            filter, since=max(since, filter.since or since), until=min(until, filter.until or until)
        )
        searches += [Search(vector, dated, limit), Search(None, dated, limit)]
    return searches
