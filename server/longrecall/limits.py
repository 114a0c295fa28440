"""The most that is accepted of each thing, set well above what real conversations bring."""

BODY_BYTES = 32 * 1024 * 1024
UPLOAD_BYTES = 4 * 1024**3
"""Of a file to import, which is streamed and never held in memory."""
TEXT_CHARACTERS = 2_000_000
"""Of one message, query or system prompt."""
BATCH_MESSAGES = 10_000
VALUES = 500_000
"""Strings, numbers, lists and objects, at any depth of one request or imported message."""
FIELDS = 1000
"""Of a request, a message or an imported conversation."""
TOOL_CALLS = 50_000
"""Of all the messages of one request."""
ROLES = 100
TREE_MESSAGES = 250_000
"""Of one ChatGPT or Claude conversation, whose tree of ids is held in memory."""
ZIP_DIRECTORY_BYTES = 8 * 1024 * 1024
CALLS_IN_FLIGHT = 256
"""Of one user."""
METADATA_BYTES = 64 * 1024
NESTING = 32
ID_CHARACTERS = 256
PAGE = 1000
TOP_K = 1000
BUDGET = 10_000_000
BACKLOG_MESSAGES = 5_000_000
"""Of one user, waiting to be embedded."""
