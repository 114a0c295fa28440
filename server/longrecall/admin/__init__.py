"""Commands that work on a memory as a whole."""
