"""Which passages bear on a query: pure functions over plain values."""

from longrecall.ranking.corpus import Corpus
from longrecall.ranking.query import Query, read_query
from longrecall.ranking.ranker import Find, Ranking, hit_of, rank
from longrecall.ranking.traits import traits_of

__all__ = ["Corpus", "Find", "Query", "Ranking", "hit_of", "rank", "read_query", "traits_of"]
