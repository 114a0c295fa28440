"""Facts in the log: what is found, what people change, and what is held in memory."""
