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
_GAP_CHARACTERS = 100
_GAP = re.compile(rf"(?<!\s)\s{{{_GAP_CHARACTERS},}}")


def split(text: str, fits: Callable[[str], bool], size: int = PASSAGE_CHARACTERS) -> Iterator[str]:
    """Pieces of about `size` characters that each fit.

    Joined they are the text again, except that a very long run of white space is shortened.
    """
    start = 0
    for gap in _GAP.finditer(text):
        yield from _pieces(text[start : gap.start()], fits, size, gap[0][:_GAP_CHARACTERS])
        start = gap.end()
    yield from _pieces(text[start:], fits, size)


def runs_on(piece: str) -> bool:
    """Whether the piece after this one follows it in the text with nothing left out."""
    return len(piece) - len(piece.rstrip()) < _GAP_CHARACTERS


def _pieces(text: str, fits: Callable[[str], bool], size: int, gap: str = "") -> Iterator[str]:
    start, last = 0, len(text.rstrip())
    while start < last:
        end = _next_cut(text, start, last, size)
        piece = text[start:end] if end < last else text[start:] + gap
        if end - start > 1 and not fits(piece):
            yield from _pieces(piece, fits, (end - start) // 2)
        else:
            yield piece
        start = end


def _next_cut(text: str, start: int, end: int, size: int) -> int:
    left = end - start
    if left <= size:
        return end
    # Pieces of even length leave no scrap at the end.
    even = left // math.ceil(left / size)
    earliest, aim, latest = start + even * 3 // 4, start + even, start + even * 5 // 4
    for pause in _PAUSES:
        if cuts := [found.end() for found in pause.finditer(text, earliest, latest)]:
            return min(cuts, key=lambda cut: abs(cut - aim))
    return aim
