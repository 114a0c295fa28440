"""Memory as tools for hosts of the Model Context Protocol."""
