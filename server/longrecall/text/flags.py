"""Yes-or-no properties of a passage's wording. They are stored, so their values must not change."""

from enum import IntEnum


class Flag(IntEnum):
    ASKS = 1
    ENDS_ASKING = 2
    FIRST_PERSON = 4
    LASTING = 8
    """It states a preference or a standing instruction."""
    DATE = 16
    NUMBER = 32
    MONEY = 64
    NAME = 128
    SHORT_ANSWER = 256
    """It means little without the message that it answers, like "The second one"."""
    CHANGES = 512
    """It has a word such as "moved" or "now"."""
    CORRECTS = 1024
    """It says outright that it corrects something."""
