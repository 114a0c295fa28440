"""The chat proxy: what a request adds to the log, and what the model is sent."""
