"""The HTTP API: routes over `Memory`, with no logic of their own."""
