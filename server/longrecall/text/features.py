"""The properties of a passage that the ranker uses. They are computed once and stored."""

import re
import struct
from zlib import crc32

import numpy as np

from longrecall.fields import moment_at
from longrecall.text.english.dates import Viewpoint, looks_back, mentions
from longrecall.text.english.passages import FILLERS, flags_in
from longrecall.text.flags import Flag
from longrecall.text.sentences import WORD
from longrecall.text.tokens import count_tokens

VERSION = 5
"""Raise this when `features_of`, `bm25_weights` or `find_facts` gives another result for a text.

A background job then recomputes the stored passages. The size of a record must stay the same.
"""

FEATURES = np.dtype(
    [
        ("tokens", "<u4"),  # What the text costs on a line of the recalled block.
        ("flags", "<u4"),
        ("text_hash", "<u4"),  # It ignores case, punctuation and filler words.
        ("first_day", "<i4"),  # These are the ordinals of the first date in the text, or 0.
        ("last_day", "<i4"),
    ]
)
_RECORD = struct.Struct("<IIIii")
_SIGN = re.compile(r"[-+#%$€£¥?]")


def features_of(text: str, timestamp: int) -> bytes:
    """Returns one record of FEATURES. Dates such as "yesterday" are relative to `timestamp`."""
    lowered = text.lower().replace("’", "'")
    words = WORD.findall(lowered)
    flags, days = flags_in(text, lowered, words), (0, 0)
    view = Viewpoint(moment_at(timestamp).date(), looks_back(words))
    if mention := next(mentions(lowered, view), None):
        flags |= Flag.DATE
        days = mention.days[0].toordinal(), mention.days[1].toordinal()
    said = [word for word in words if word not in FILLERS] + _SIGN.findall(text)
    return _RECORD.pack(line_tokens(text), flags, crc32(" ".join(said).encode()), *days)


def line_tokens(text: str) -> int:
    """Counts the tokens of a text between its speaker and the next line of the recalled block."""
    return count_tokens(f" {text}\n")


def flags_of(features: bytes) -> int:
    return int(_RECORD.unpack(features)[1])


def text_hash_of(features: bytes) -> int:
    return int(_RECORD.unpack(features)[2])
