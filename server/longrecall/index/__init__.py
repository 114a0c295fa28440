"""The index finds candidates: one Qdrant point a passage, with no text. The log can refill it."""

from longrecall.index.opening import open_index
from longrecall.index.protocol import Binding, Index, NoRoom, Search, Tally
from longrecall.index.scanning import scan

__all__ = ["Binding", "Index", "NoRoom", "Search", "Tally", "open_index", "scan"]
