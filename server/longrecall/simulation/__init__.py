"""Plays a conversation under each strategy, to compare what they cost and what they keep."""
