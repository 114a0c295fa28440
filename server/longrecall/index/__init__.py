"""The index finds candidates: one Qdrant point a passage, with no text. The log can refill it."""

from longrecall.index.opening import open_index
from longrecall.index.protocol import Binding, Index, Search, Tally

__all__ = ["Binding", "Index", "Search", "Tally", "open_index"]
