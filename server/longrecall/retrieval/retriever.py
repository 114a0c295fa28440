"""Gets a query's candidates: their ids from the index, then their text from the log."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from sqlalchemy import Connection

from longrecall.facts.model_cache import fact_model_for
from longrecall.fields import microseconds
from longrecall.index import Search
from longrecall.log import Log, messages, passages, sessions, vocabulary
from longrecall.log.users import UserRow
from longrecall.messages import Message
from longrecall.ranking.calibration import Calibration
from longrecall.ranking.candidates import Candidates
from longrecall.ranking.corpus import Corpus
from longrecall.ranking.corrections import may_correct
from longrecall.ranking.query import MatchedFact, Query
from longrecall.ranking.ranker import Ranking
from longrecall.ranking.weights import WEIGHTS
from longrecall.requests import Lookup
from longrecall.results import Hit
from longrecall.retrieval.query import parse_query
from longrecall.retrieval.titles import title_terms, with_title_terms
from longrecall.store.indexer import Indexer
from longrecall.text.passages import ANY_TAG, Filter, Passage, tags_of, wanted_tags
from longrecall.text.records import Candidate
from longrecall.text.terms import terms_in
from longrecall_embeddings import Encoder, Vectors

logger = logging.getLogger(__name__)

RECENT_MESSAGES = 4
"""How many messages from the end of the conversation a query is read against."""

_W = WEIGHTS.retrieval
_WIDENING, _PASSAGES_A_RESULT = 4, 100
_calibration_of = lru_cache(maxsize=2)(Calibration.measure)


class ParsedQuery(NamedTuple):
    query: Query
    vector: Vectors
    corpus: Corpus
    filter: Filter
    every_role: bool
    """Whether the filter admits the roles of all the user's passages."""
    ending: list[int]
    """The ids of the passages that end the previous session, if the query asks for those."""
    titled: dict[int, set[int]]
    """The query's terms that a session's title holds, by the ids of its opening passages."""


class Retriever:
    def __init__(self, log: Log, indexer: Indexer, encoder: Encoder) -> None:
        self._log = log
        self._indexer = indexer
        self._encoder = encoder
        self._calibration = _calibration_of(encoder)
        self._can_read = fact_model_for(encoder).can_read

    def parse(
        self, user: UserRow, text: str, lookup: Lookup, recent: Sequence[Message] = ()
    ) -> ParsedQuery:
        """Parses and embeds a query. `recent` is the end of the conversation, oldest first."""
        with self._log.read() as db:
            speakers = vocabulary.speakers_of(db, user)
            names = {name for role, name in speakers if name and role != "tool"}
            zone = ZoneInfo(lookup.timezone)
            query = parse_query(text, now=lookup.now, zone=zone, recent=recent, speakers=names)
            counts = vocabulary.frequencies(db, user, [*query.words, *query.german.values()])
            ending = _end_of_last_session(db, user, lookup) if query.resumes else []
            titled, in_titles = title_terms(db, user, query.words)
        corpus = Corpus(user.passages, Counter(counts) + in_titles)
        if any(message.id and message.text == text for message in recent[-1:]):
            # A question that is stored first must not make its own words seem known.
            corpus = corpus.without(terms_in(text[: _W["query_characters"]]))
        query = replace(query.in_known_terms(corpus), readable=self._can_read(query.text))
        admitted = sum(n for (role, _), n in speakers.items() if role in lookup.roles)
        vector = self._embed(query.text)
        return ParsedQuery(
            query, vector, corpus, _filter_of(lookup), admitted == user.passages, ending, titled
        )

    def retrieve(
        self, user: UserRow, parsed: ParsedQuery, wanted: int, shown: Collection[str] = ()
    ) -> Candidates:
        """Returns enough candidates for about `wanted` hits, but no message of `shown`."""
        query, vector, corpus, filter, _, ending, titled = parsed
        vector = self._calibration.centre(vector)
        # A request shares few words with the messages that bear on it, so its facts lead there.
        known = {*ending, *titled, *self._stating(query.facts[: _W["facts_to_fetch"]])}
        known.update(self._search(user, parsed._replace(vector=vector), wanted, shown))
        read = self._usable(self._indexer.neighbours.around(user, known), filter, shown)
        if titled:
            read = [with_title_terms(each, titled) for each in read]
        return Candidates(query, vector, read, corpus, filter, self._calibration, ending)

    def rank(
        self, user: UserRow, candidates: Candidates, filter: Filter, shown: Collection[str] = ()
    ) -> Ranking:
        """Ranks the candidates, and again with any correction of the best that they lack.

        A correction is often more like the passage that it corrects than like the query.
        """
        ranking = Ranking(candidates)
        best = ranking.uncorrected_best
        if not (best and best.vector) or candidates.size == user.passages:
            return ranking
        vector = np.frombuffer(best.vector, "<f2").astype(np.float32)
        [found] = self._indexer.search(user, [Search(vector, filter, _W["like_the_best"])])
        new = set(found).difference(candidates.records["id"].tolist())
        read = self._indexer.neighbours.with_ids(user, new).values()
        corrections = [each for each in read if may_correct(each.passage, best)]
        corrections = self._usable(corrections, filter, shown)
        return Ranking(candidates.plus(corrections)) if corrections else ranking

    def fill_in(self, user: UserRow, hits: Sequence[Hit]) -> None:
        """Gives the hits the metadata of their messages."""
        if not (tagged := [hit for hit in hits if hit.metadata is not None]):
            return
        with self._log.read() as db:
            rows = messages.rows_by_id(db, user, [hit.id for hit in tagged]).values()
            whole = messages.rows_by_sequence(db, [row.sequence for row in rows])
            metadata = {each.id: each.metadata for _, each in map(messages.entry_of, whole)}
        for hit in tagged:
            hit.metadata = metadata.get(hit.id)

    def _search(
        self, user: UserRow, parsed: ParsedQuery, wanted: int, shown: Collection[str]
    ) -> list[int]:
        """Returns the ids of the best passages. If copies crowd out others, it looks further."""
        query, vector, corpus, filter, every_role, *_ = parsed
        # Testing each point's role would double the cost of a search, so only do it if it matters.
        filter = replace(filter, roles=None) if every_role else filter
        # A question that is stored already finds itself, which must not cost a candidate.
        own, most = user.passages - corpus.passages, _W["max_candidates"]
        limit, fetched = min(max(_W["candidates"], wanted) + own, most), 0
        while True:
            if limit > fetched:
                # Among many passages, further results cost less than a second search would.
                ahead = user.passages > limit * _PASSAGES_A_RESULT or fetched
                fetched = min(limit * _WIDENING if ahead else limit, most)
                lists = self._indexer.search(
                    user, _searches(query, vector, corpus, filter, fetched)
                )
            found = [ids[:limit] for ids in lists]
            hits = self._indexer.neighbours.with_ids(user, set().union(*found))
            kept = [_without_copies([hits[id] for id in ids if id in hits]) for ids in found]
            kept = [[hit for hit in each if hit.passage.message not in shown] for each in kept]
            full = [each for each, ids in zip(kept, found, strict=True) if len(ids) == limit]
            if limit == most or not _crowded(full, wanted):
                return [hit.passage.id for each in kept for hit in each]
            limit = min(limit * _WIDENING, most)

    def _embed(self, text: str) -> Vectors:
        """If the model fails, gives a vector with no subject, so that the words alone decide."""
        try:
            return self._encoder.encode_query(text)
        except Exception as error:  # noqa: BLE001 (the runtimes' errors have no common class)
            logger.warning("The model failed on a query: %s", type(error).__name__)
            return self._calibration.small_talk + self._calibration.asking

    def _stating(self, facts: Sequence[MatchedFact]) -> list[int]:
        """Returns the ids of the passages that begin the messages of these facts."""
        if not facts:
            return []
        with self._log.read() as db:
            return passages.opening_ids(db, [fact.sequence for fact in facts])

    def _usable(
        self, found: list[Candidate], filter: Filter, shown: Collection[str]
    ) -> list[Candidate]:
        """Leaves out the messages of `shown`, and checks the tags that only a message can tell."""
        if shown:
            found = [each for each in found if each.passage.message not in shown]
        if not filter.tags:
            return found
        with self._log.read() as db:
            checked = with_tags_checked(db, [each.passage for each in found], filter)
        return [each._replace(passage=p) for each, p in zip(found, checked, strict=True)]


def _filter_of(lookup: Lookup) -> Filter:
    return Filter(
        roles=tuple(lookup.roles),
        session=lookup.session if lookup.scope == "session" else None,
        since=microseconds(lookup.since) if lookup.since else None,
        until=microseconds(lookup.until) if lookup.until else None,
        tags=wanted_tags(lookup.metadata),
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


def _without_copies(hits: list[Candidate]) -> list[Candidate]:
    """Keeps the newest few of each wording, since each may have had another answer."""
    if len(hits) - len({hit.wording for hit in hits}) < _W["copies"]:
        return hits
    copies, kept, most = dict[int, int](), [], _W["copies"]
    for hit in sorted(hits, key=attrgetter("passage.timestamp", "passage.sequence"), reverse=True):
        count = copies[hit.wording] = copies.get(hit.wording, 0) + 1
        # Only its message can tell whether a filter admits a passage with too many tags.
        if count <= most or hit.passage.tags == ANY_TAG:
            kept.append(hit)
    return kept


def _crowded(full: list[list[Candidate]], wanted: int) -> bool:
    """Whether copies, recent turns or a few long messages have filled these searches' results."""
    if any(len({hit.wording for hit in hits}) < _W["candidates"] // 4 for hits in full):
        return True
    messages = {hit.passage.sequence for hits in full for hit in hits}
    return bool(full) and len(messages) * _W["messages_per_hit"] < wanted


def _end_of_last_session(db: Connection, user: UserRow, lookup: Lookup) -> list[int]:
    last = sessions.previous(db, user, lookup.session, microseconds(lookup.now))
    return [passage.id for passage in passages.ending(db, user, last or "", _W["end_of_session"])]


def with_tags_checked(db: Connection, found: list[Passage], filter: Filter) -> list[Passage]:
    """Takes ANY_TAG away from the passages whose message lacks one of the filter's tags."""
    unsure = list({passage.sequence for passage in found if passage.tags == ANY_TAG})
    matching = {
        row.sequence
        for row in messages.rows_by_sequence(db, unsure)
        if filter.admits_tags(tags_of(messages.entry_of(row).message.metadata))
    }
    return [
        p._replace(tags="") if p.tags == ANY_TAG and p.sequence not in matching else p
        for p in found
    ]
