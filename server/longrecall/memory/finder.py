"""From a query to a ranking: candidates from the index, their text from the log, the ranker."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
from sqlalchemy import Connection

from longrecall.fields import microseconds
from longrecall.index import Search
from longrecall.log import Log, messages, passages, sessions, vocabulary
from longrecall.log.users import UserRow
from longrecall.memory.indexer import Indexer
from longrecall.messages import Message
from longrecall.passages import ANY_TAG, Filter, Passage, tags_of
from longrecall.ranking import Corpus, Pool, Query, Ranking, Scale, may_correct, read_query
from longrecall.requests import Lookup
from longrecall_embeddings import Encoder, Vectors

_CANDIDATES = 40
_MOST_CANDIDATES = 2500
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
        owner: UserRow,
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
            speakers = vocabulary.speakers_of(db, owner)
            names = {name for role, name in speakers if name and role != "tool"}
            zone = ZoneInfo(lookup.timezone)
            query = read_query(text, now=lookup.now, zone=zone, recent=recent, speakers=names)
            corpus = Corpus(owner.passages, vocabulary.frequencies(db, owner, query.words))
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
            ranking = rank(self._read(owner, set(ending).union(*found), filter, passages.around))
            if limit == _MOST_CANDIDATES or not _crowded(found, limit, ranking, wanted):
                break
            limit = min(4 * limit, _MOST_CANDIDATES)
        if corrections := self._further_corrections(owner, ranking, searched):
            return rank(ranking.pool.passages + corrections)
        return ranking

    def _further_corrections(
        self, owner: UserRow, ranking: Ranking, filter: Filter
    ) -> list[Passage]:
        """A correction is often more like the fact that it corrects than like the query."""
        fact = ranking.standing_fact
        if not (fact and fact.vector) or ranking.pool.size == owner.passages:
            return []
        vector = np.frombuffer(fact.vector, "<f2").astype(np.float32)
        [found] = self._indexer.search(owner, [Search(vector, filter, _LIKE_THE_FACT)])
        unseen = set(found).difference(ranking.pool.fields["id"])
        new = self._read(owner, unseen, filter, passages.with_ids)
        return [passage for passage in new if may_correct(passage, fact)]

    def _ending(self, owner: UserRow, lookup: Lookup) -> list[int]:
        """The last passages of the previous session, newest first."""
        with self._log.read() as db:
            last = sessions.previous(db, owner, lookup.session, microseconds(lookup.now))
            return [p.id for p in passages.ending(db, owner, last or "", _ENDING)]

    def _read(
        self,
        owner: UserRow,
        ids: Collection[int],
        filter: Filter,
        read: Callable[[Connection, UserRow, list[int]], list[Passage]],
    ) -> list[Passage]:
        if not ids:
            return []
        with self._log.read() as db:
            found = read(db, owner, list(ids))
            return _with_tags_checked(db, found, filter) if filter.tags else found


def _with_tags_checked(db: Connection, found: list[Passage], filter: Filter) -> list[Passage]:
    """Takes ANY_TAG away from the passages whose message lacks one of the filter's tags."""
    unsure = list({passage.sequence for passage in found if passage.tags == ANY_TAG})
    matching = {
        row.sequence
        for row in messages.rows_by_sequence(db, unsure)
        if filter.tags.issubset(tags_of(messages.entry_of(row).message.metadata))
    }
    return [
        p._replace(tags="") if p.tags == ANY_TAG and p.sequence not in matching else p
        for p in found
    ]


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
        tags=frozenset(tags_of(lookup.metadata)),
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
