"""From a query to a ranking: candidates from the index, their text from the log, the ranker."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo

from longrecall.fields import microseconds
from longrecall.index import Search
from longrecall.log import Log, passages, sessions, vocabulary
from longrecall.log.users import Owner
from longrecall.memory.indexer import Indexer
from longrecall.messages import Message
from longrecall.passages import Filter, Passage, tags_of
from longrecall.ranking import Corpus, Query, Ranking, rank, read_query
from longrecall.requests import Lookup
from longrecall_embeddings import Encoder, Vectors

_CANDIDATES = 40
_NEIGHBOURS = 2
_ENDING = 8


class Finder:
    def __init__(self, log: Log, indexer: Indexer, encoder: Encoder) -> None:
        self._log = log
        self._indexer = indexer
        self._encoder = encoder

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
            names = {name for _, name in speakers if name}
            zone = ZoneInfo(lookup.timezone)
            query = read_query(text, now=lookup.now, zone=zone, recent=recent, speakers=names)
            corpus = Corpus(owner.passages, vocabulary.frequencies(db, owner.number, query.words))
        vector = self._encoder.encode_query(query.text)

        filter = _filter_of(lookup)
        # Testing each point's role would double the cost of a search, so only do it if it matters.
        every_role = sum(n for (role, _), n in speakers.items() if role in lookup.roles)
        searched = replace(filter, roles=None) if every_role == owner.passages else filter
        limit = max(_CANDIDATES, wanted) + min(len(shown), 500)
        found = self._indexer.search(owner, _searches(query, vector, corpus, searched, limit))

        with self._log.read() as db:
            ids = [id for each in found for id in each]
            if query.resumes:
                last = sessions.previous(db, owner.number, lookup.session, microseconds(lookup.now))
                ids += [p.id for p in passages.ending(db, owner.number, last or "", _ENDING)]
            candidates = passages.around(db, owner.number, ids, _NEIGHBOURS)

        def admitted(passage: Passage) -> bool:
            return filter.admits(passage) and passage.message not in shown

        return rank(query, vector, candidates, corpus, admitted)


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
        searches.append(Search(weights, filter, limit))
    if query.period:
        since, until = query.period
        dated = replace(
            filter, since=max(since, filter.since or since), until=min(until, filter.until or until)
        )
        searches += [Search(vector, dated, limit), Search(None, dated, limit)]
    return searches
