"""Long text to passages, cut where a reader would pause."""

import math
import re
from collections.abc import Callable, Iterator

PASSAGE_CHARACTERS = 560

# Best first: paragraph, sentence, line, clause, word.
_PAUSES = [
    re.compile(pattern)
    for pattern in (
        r"\n\s*\n",
        r"(?<!\d)[.!?…][\"'”’)]*\s|[。！？]",
        r"\n",
        r"[,;:]\s|[，、；]",
        r"\s",
    )
]


def split(text: str, fits: Callable[[str], bool], size: int = PASSAGE_CHARACTERS) -> Iterator[str]:
    """Unbroken pieces of about `size` characters that each fit, and omit only white space."""
    start = 0
    while start < len(text):
        end = _next_cut(text, start, size)
        piece, start = text[start:end].strip(), end
        if len(piece) > 1 and not fits(piece):
            yield from split(piece, fits, len(piece) // 2)
        elif piece:
            yield piece


def _next_cut(text: str, start: int, size: int) -> int:
    left = len(text) - start
    if left <= size:
        return len(text)
    # Pieces of even length leave no scrap at the end.
    even = left // math.ceil(left / size)
    earliest, aim, latest = start + even * 3 // 4, start + even, start + even * 5 // 4
    for pause in _PAUSES:
        if cuts := [found.end() for found in pause.finditer(text, earliest, latest)]:
            return min(cuts, key=lambda cut: abs(cut - aim))
    return aim
