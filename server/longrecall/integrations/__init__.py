"""Memory for agent frameworks. Each module imports its framework, which you install."""
