"""The index finds candidates: one Qdrant point a passage, with no text. The log can refill it."""

from longrecall.index.open import open_index
from longrecall.index.protocol import Index, IndexIdentity, NoRoom, PointCounts, Search
from longrecall.index.scan import scan

__all__ = ["Index", "IndexIdentity", "NoRoom", "PointCounts", "Search", "open_index", "scan"]
