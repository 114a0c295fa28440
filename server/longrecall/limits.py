"""The most that is accepted of each thing, set well above what real conversations bring."""

BODY_BYTES = 32 * 1024 * 1024
UPLOAD_BYTES = 4 * 1024**3
"""This is for a file to import, which is streamed and never held in memory."""
TEXT_CHARACTERS = 2_000_000
"""This is for one message, query or system prompt."""
BATCH_MESSAGES = 10_000
VALUES = 500_000
"""This counts every value, at any depth of one request or imported message."""
FIELDS = 1000
"""This is for a request, a message or an imported conversation."""
TOOL_CALLS = 50_000
"""This is for all the messages of one request together."""
ROLES = 100
FACT_CHARACTERS = 2000
TITLE_CHARACTERS = 1000
SUBJECT_CHARACTERS = 500
SUBJECTS = 10
"""This is for those that one query joins with commas, "and" or "or"."""
FORGOTTEN_IDS = 100_000
ADDED_FACTS = 5000
"""This is for each user."""
IMPORTED_FACTS = 500
"""This is for the facts in the `longrecall_facts` of one write."""
TREE_MESSAGES = 250_000
"""This is for one ChatGPT or Claude conversation, whose tree of ids is held in memory."""
ZIP_DIRECTORY_BYTES = 8 * 1024 * 1024
CALLS_IN_FLIGHT = 256
"""This is for each user."""
METADATA_BYTES = 64 * 1024
NESTING = 32
ID_CHARACTERS = 256
PAGE = 1000
TOP_K = 1000
BUDGET = 10_000_000
BACKLOG_MESSAGES = 5_000_000
"""This is for each user's messages that are waiting to be embedded."""
