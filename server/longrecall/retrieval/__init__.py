"""Parses a query, and collects the passages that may bear on it from the index and the log."""
