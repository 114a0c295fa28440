"""Finds what users say about themselves, and chooses what bears on a request, with no LLM."""
