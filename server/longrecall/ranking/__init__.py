"""Scores the candidates of a query. These are pure functions of plain values."""
