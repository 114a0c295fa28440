"""Which passages bear on a query: pure functions over plain values."""

from longrecall.ranking.corpus import Corpus
from longrecall.ranking.links import may_correct
from longrecall.ranking.pool import Pool
from longrecall.ranking.query import Query, read_query
from longrecall.ranking.ranker import Find, Ranking
from longrecall.ranking.scale import Scale
from longrecall.ranking.traits import line_tokens, traits_of

__all__ = [
    "Corpus",
    "Find",
    "Pool",
    "Query",
    "Ranking",
    "Scale",
    "line_tokens",
    "may_correct",
    "read_query",
    "traits_of",
]
