"""Builds a prompt within a token budget. These are pure functions of plain values."""
