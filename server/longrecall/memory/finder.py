"""From a query to a ranking: candidates from the index, their text from the log, the ranker."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from zoneinfo import ZoneInfo

from longrecall.fields import microseconds
from longrecall.index import Search
from longrecall.log import Log, passages, sessions, vocabulary
from longrecall.log.users import Owner
from longrecall.memory.indexer import Indexer
from longrecall.messages import Message
from longrecall.passages import Filter, Passage, tags_of
from longrecall.ranking import Corpus, Pool, Query, Ranking, Scale, read_query
from longrecall.requests import Lookup
from longrecall_embeddings import Encoder, Vectors

_CANDIDATES = 40
_MOST_CANDIDATES = 2500
_NEIGHBOURS = 2
_ENDING = 8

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
        limit = min(max(_CANDIDATES, wanted) + len(shown), _MOST_CANDIDATES)
        while True:
            found = self._indexer.search(owner, _searches(query, vector, corpus, searched, limit))
            candidates, ending = self._read(owner, query, lookup, found)
            if shown:
                candidates = [passage for passage in candidates if passage.message not in shown]
            pool = Pool(query, vector, candidates, corpus, filter.admits, self._scale, ending)
            ranking = Ranking(pool)
            # Copies of one message, or one long message among the recent turns, can fill a list.
            crowded = max(map(len, found)) == limit and ranking.distinct < _CANDIDATES // 2
            if not crowded or limit == _MOST_CANDIDATES:
                return ranking
            limit = min(8 * limit, _MOST_CANDIDATES)

    def _read(
        self, owner: Owner, query: Query, lookup: Lookup, found: list[list[int]]
    ) -> tuple[list[Passage], list[int]]:
        """The candidates, and the ids of those that end the session that the query resumes."""
        ending: list[int] = []
        with self._log.read() as db:
            if query.resumes:
                last = sessions.previous(db, owner.number, lookup.session, microseconds(lookup.now))
                ending = [p.id for p in passages.ending(db, owner.number, last or "", _ENDING)]
            ids = list(set(ending).union(*found))
            return passages.around(db, owner.number, ids, _NEIGHBOURS), ending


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
    if query.period:
        since, until = query.period
        dated = replace(
            filter, since=max(since, filter.since or since), until=min(until, filter.until or until)
        )
        searches += [Search(vector, dated, limit), Search(None, dated, limit)]
    return searches
