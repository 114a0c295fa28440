"""`Memory`, the one object that every way in calls, and how it is opened."""

from longrecall.memory.memory import Memory

__all__ = ["Memory"]
