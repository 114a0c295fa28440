"""Gets a query's candidates: their ids from the index, then their text from the log."""

import itertools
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
from longrecall.messages import Message
from longrecall.ranking.calibration import Calibration
from longrecall.ranking.candidates import Candidates
from longrecall.ranking.corpus import Corpus
from longrecall.ranking.corrections import may_correct
from longrecall.ranking.query import Query
from longrecall.ranking.ranker import Ranking
from longrecall.ranking.weights import WEIGHTS
from longrecall.requests import Lookup
from longrecall.retrieval.query import parse_query
from longrecall.store.indexer import Indexer
from longrecall.text.passages import ANY_TAG, Filter, Passage, tags_of
from longrecall_embeddings import Encoder, Vectors

RECENT_MESSAGES = 4
"""How many messages from the end of the conversation a query is read against."""

_W = WEIGHTS.retrieval
_calibration_of = lru_cache(maxsize=2)(Calibration.measure)


class Retriever:
    def __init__(self, log: Log, indexer: Indexer, encoder: Encoder) -> None:
        self._log = log
        self._indexer = indexer
        self._encoder = encoder
        self._calibration = _calibration_of(encoder)

    def retrieve(
        self,
        user: UserRow,
        text: str,
        lookup: Lookup,
        *,
        wanted: int,
        recent: Sequence[Message] = (),
        shown: Collection[str] = (),
    ) -> Candidates:
        """Returns enough candidates for about `wanted` hits.

        `recent` is the end of the conversation, oldest first. Messages in `shown` are left out.
        """
        with self._log.read() as db:
            speakers = vocabulary.speakers_of(db, user)
            names = {name for role, name in speakers if name and role != "tool"}
            zone = ZoneInfo(lookup.timezone)
            query = parse_query(text, now=lookup.now, zone=zone, recent=recent, speakers=names)
            corpus = Corpus(user.passages, vocabulary.frequencies(db, user, query.words))
            ending = _end_of_last_session(db, user, lookup) if query.resumes else []
        vector = self._calibration.centre(self._encoder.encode_query(query.text))

        filter = filter_of(lookup)
        # Testing each point's role would double the cost of a search, so only do it if it matters.
        admitted = sum(n for (role, _), n in speakers.items() if role in lookup.roles)
        searched = replace(filter, roles=None) if admitted == user.passages else filter
        setting = corpus, filter.admits, self._calibration, ending
        limit = min(max(_W["candidates"], wanted), _W["max_candidates"])
        while True:
            found = self._indexer.search(user, _searches(query, vector, corpus, searched, limit))
            read = self._read(user, set(ending).union(*found), filter, passages.around)
            unseen = [passage for passage in read if passage.message not in shown]
            candidates = Candidates(query, vector, unseen, *setting)
            if limit == _W["max_candidates"] or not _crowded(found, limit, candidates, wanted):
                return candidates
            limit = min(4 * limit, _W["max_candidates"])

    def rank(
        self, user: UserRow, candidates: Candidates, lookup: Lookup, shown: Collection[str] = ()
    ) -> Ranking:
        """Ranks the candidates, and again with any correction of the best that they lack.

        A correction is often more like the passage that it corrects than like the query.
        """
        ranking = Ranking(candidates)
        best = ranking.uncorrected_best
        if not (best and best.vector) or candidates.size == user.passages:
            return ranking
        vector, filter = np.frombuffer(best.vector, "<f2").astype(np.float32), filter_of(lookup)
        [found] = self._indexer.search(user, [Search(vector, filter, _W["like_the_best"])])
        new = self._read(user, set(found) - set(candidates.fields["id"]), filter, passages.with_ids)
        corrections = [p for p in new if may_correct(p, best) and p.message not in shown]
        return Ranking(candidates.plus(corrections)) if corrections else ranking

    def _read(
        self,
        user: UserRow,
        ids: Collection[int],
        filter: Filter,
        read: Callable[[Connection, UserRow, list[int]], list[Passage]],
    ) -> list[Passage]:
        if not ids:
            return []
        with self._log.read() as db:
            found = read(db, user, list(ids))
            return _with_tags_checked(db, found, filter) if filter.tags else found


def filter_of(lookup: Lookup) -> Filter:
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
    """Returns one search by meaning, one by words, and two within the query's period."""
    searches = [Search(vector, filter, limit)]
    if weights := corpus.idf(query.words):
        weights = {word: idf * query.term_weights[word] for word, idf in weights.items()}
        searches.append(Search(weights, filter, limit))
    if query.period and query.period.past:
        since, until = query.period.since, query.period.until
        dated = replace(
            filter, since=max(since, filter.since or since), until=min(until, filter.until or until)
        )
        searches += [Search(vector, dated, limit), Search(None, dated, limit)]
    return searches


def _crowded(found: list[list[int]], limit: int, candidates: Candidates, wanted: int) -> bool:
    """Whether copies, recent turns or a few long messages have filled a search's results."""
    eligible = set(itertools.compress(candidates.fields["id"], candidates.eligible.tolist()))
    few_messages = len(candidates.messages.starts) < wanted
    full = (ids for ids in found if len(ids) == limit)
    return any(few_messages or len(eligible & set(ids)) < _W["candidates"] // 4 for ids in full)


def _end_of_last_session(db: Connection, user: UserRow, lookup: Lookup) -> list[int]:
    last = sessions.previous(db, user, lookup.session, microseconds(lookup.now))
    return [passage.id for passage in passages.ending(db, user, last or "", _W["end_of_session"])]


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
