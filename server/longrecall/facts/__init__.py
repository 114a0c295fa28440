"""Finds what users say about themselves, and chooses what bears on a request. No LLM is used."""

from longrecall.facts.choosing import choose_facts
from longrecall.facts.columns import FactColumns
from longrecall.facts.finding import FoundFact, find_facts
from longrecall.facts.model import VERSION, FactModel, TurnKind
from longrecall.facts.tuning import LIST_THRESHOLD

__all__ = [
    "LIST_THRESHOLD",
    "VERSION",
    "FactColumns",
    "FactModel",
    "FoundFact",
    "TurnKind",
    "choose_facts",
    "find_facts",
]
