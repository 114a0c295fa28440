"""The most that is accepted of each thing, set well above what real conversations bring."""

BODY_BYTES = 32 * 1024 * 1024
UPLOAD_BYTES = 4 * 1024**3
"""Of a file to import, which is streamed and never held in memory."""
TEXT_CHARACTERS = 2_000_000
"""Of one message, query or system prompt."""
BATCH_MESSAGES = 10_000
METADATA_BYTES = 64 * 1024
NESTING = 32
ID_CHARACTERS = 256
PAGE = 1000
TOP_K = 1000
BUDGET = 10_000_000
BACKLOG_MESSAGES = 5_000_000
"""Of one user, waiting to be embedded."""
