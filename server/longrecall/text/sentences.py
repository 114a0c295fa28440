"""Splits text into sentences and into plain words."""

import re
from collections.abc import Iterator

WORD = re.compile(r"\w+")

# A full stop after an initial or a short title, such as "Dr.", ends no sentence.
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<![A-Z][a-z]\.)(?<!Mrs\.)(?<!\b\w\.) +|(?<=[。！？])")
_PIECE = re.compile(r"\S.{0,299}(?= |$)|\S{300}")


def split_sentences(text: str) -> Iterator[str]:
    """Yields each sentence with its white space tidied, in pieces of up to 300 characters."""
    for line in text.splitlines():
        for sentence in _SENTENCE_END.split(" ".join(line.split())):
            yield from _PIECE.findall(sentence)


def plain_wording(text: str) -> str:
    """Removes what makes no difference to a sentence: case, spacing and a final full stop."""
    return " ".join(text.lower().split()).rstrip(".!。")
