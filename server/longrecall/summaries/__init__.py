"""Summarises the older messages of a session, with or without a language model."""
