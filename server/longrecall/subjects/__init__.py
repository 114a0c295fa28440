"""Finds all that a user's memory holds on a subject, so that it can be forgotten."""
