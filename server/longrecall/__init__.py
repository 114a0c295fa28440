"""Long-term memory for assistants."""
