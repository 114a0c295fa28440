"""Counts tokens with OpenAI's o200k_base table, which is shipped so that no network is needed."""

import base64
import hashlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import tiktoken

from longrecall.errors import SetupError

_TABLE = Path(__file__).parents[1] / "data" / "o200k_base.tiktoken"
_TABLE_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"

# The table's own rule for splitting text. tiktoken has it only behind its download.
_LEAD, _ENDING = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_PATTERN = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_ENDING}|{_LEAD}{_UPPER}+{_LOWER}*{_ENDING}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

# tiktoken panics on very long runs, so text is counted in pieces. No token spans the end of a
# word and the space or punctuation after it; a piece without such a place is charged extra.
_PIECE_CHARACTERS = 20_000
_LAST_BOUNDARY = re.compile(r".*[^\W_](?=[ \n,.;\"，。])", re.DOTALL)
_FORCED_CUT_TOKENS = 4

_MIN_REMEMBERED_CHARACTERS, _MAX_REMEMBERED = 16, 50_000
_counts: dict[bytes, int] = {}


@cache
def encoding() -> tiktoken.Encoding:
    table = _TABLE.read_bytes()
    if hashlib.sha256(table).hexdigest() != _TABLE_SHA256:
        raise SetupError(f"{_TABLE} is damaged. Install longrecall again.")
    ranks = {base64.b64decode(token): rank for rank, token in enumerate(table.split()[::2])}
    made = tiktoken.Encoding(
        "o200k_base", pat_str=_PATTERN, mergeable_ranks=ranks, special_tokens={}
    )
    # tiktoken has made its own copy, and would keep this one only for pickling.
    ranks.clear()
    return made


def count_tokens(text: str) -> int:
    """The count is exact, but may be a little high if 20,000 characters have no break."""
    if len(text) <= _PIECE_CHARACTERS:
        return len(encoding().encode_ordinary(text))
    return sum(len(encoding().encode_ordinary(piece)) + extra for piece, extra in _pieces(text))


def count_again(text: str) -> int:
    """Counts a text that the next turns will bring again. It remembers a hash, and not the text."""
    if len(text) < _MIN_REMEMBERED_CHARACTERS:
        return count_tokens(text)
    digest = hashlib.blake2s(text.encode(errors="surrogatepass")).digest()
    if (count := _counts.get(digest)) is None:
        if len(_counts) >= _MAX_REMEMBERED:
            _counts.clear()
        count = _counts[digest] = count_tokens(text)
    return count


def head(text: str, tokens: int) -> str:
    """Returns the longest start of `text` that has at most this many tokens."""
    length, left = 0, max(tokens, 0)
    for piece, extra in _pieces(text):
        ids = encoding().encode_ordinary(piece)
        if len(ids) + extra > left:
            length += len(encoding().decode(ids[:left], errors="ignore"))
            break
        length, left = length + len(piece), left - len(ids) - extra
    while length and count_tokens(text[:length]) > tokens:
        length -= 1
    return text[:length]


def _pieces(text: str) -> Iterator[tuple[str, int]]:
    start = 0
    while len(text) - start > _PIECE_CHARACTERS:
        boundary = _LAST_BOUNDARY.match(text, start, start + _PIECE_CHARACTERS)
        end = boundary.end() if boundary else start + _PIECE_CHARACTERS
        yield text[start:end], 0 if boundary else _FORCED_CUT_TOKENS
        start = end
    yield text[start:], 0
