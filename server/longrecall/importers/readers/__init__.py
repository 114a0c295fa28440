"""One reader for each program whose files can be imported."""
