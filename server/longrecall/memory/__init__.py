"""Ties the log, the index, the model, the ranker and the assembler together."""

from longrecall.memory.memory import Memory

__all__ = ["Memory"]
