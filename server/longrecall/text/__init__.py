"""Turns text into what search and ranking work on: tokens, terms, sentences and features."""
