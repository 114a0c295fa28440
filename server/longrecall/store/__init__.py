"""Changes the log and the index together, and repairs the index when they disagree."""
