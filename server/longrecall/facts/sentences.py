"""Splits a message into sentences, and leaves out those whose form shows that they are pasted."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from longrecall.facts import tuning
from longrecall.text.english import facts as english

_FENCED = re.compile(r"(```|~~~|\"\"\").*?(?:\1|\Z)|<(\w+)>.*?</\2>", re.S)
_QUOTED = re.compile(
    r"\"[^\"]*\"|“[^”]*(?:”|\Z)|„[^“”]*[“”]|«[^»]*»|「[^」]*」|`[^`\n]*`|(?<!\S)\"[^\"]*\Z"
    # An apostrophe inside a word neither opens nor closes a quotation.
    r"|(?<![^\s:(])['‘](?=[^\W\d])(?:[^'’]|(?<=\w)['’](?=\w))*(?:['’]|\Z)"
)
_PASTED_LINE = re.compile(r"^(?:[ \t]*(?:[>#|$]|//|/\*)|\t| {4}).*|^.*[{};][ \t\r]*$", re.M)
_SENTENCE_END = re.compile(r"[.!?…]+[\"'”’)]*(?=\s|\Z)|[。！？]+|:(?!\d|//|[:)(])|$")
_LINE = re.compile(r"[^\r\n]+")
_BULLET = re.compile(r"\s*(?:[-*•]\s+|\d{1,2}[.)]\s+)?")
_HIDDEN = "\0"


class Sentence(NamedTuple):
    start: int
    end: int
    line: int
    """This counts the lines that hold text, from 0."""
    quotes: bool
    """This is true if the sentence holds quoted speech or code."""


def split_sentences(message: str) -> list[Sentence]:
    """Returns the first sentences of a message. A colon ends a sentence too."""
    text = message[: tuning.MAX_READ_CHARACTERS]
    if letter := english.LETTER_START.search(text):
        text = text[: letter.start()]
    text = _FENCED.sub(_blank, text)
    text = _QUOTED.sub(_hide_speech, text)
    text = _PASTED_LINE.sub(_blank, text)
    sentences = list(islice(_sentences(text), tuning.MAX_SENTENCES))
    sentences = _join_continuations(sentences, text)
    if len(message) > tuning.MAX_READ_CHARACTERS:
        opening = [each for each in sentences if each.line == 0]
        return opening if opening and opening[-1].end <= tuning.MAX_FACT_CHARACTERS else []
    return sentences


def split_clauses(sentence: str) -> list[tuple[str, str]]:
    """Returns ways to cut a sentence in two. Those that leave a question come first."""
    cuts = [
        (sentence[: cut.start()].strip(), sentence[cut.end() :].strip())
        for cut in english.CLAUSE_BREAK.finditer(sentence)
        if cut[0].strip() or not english.UNFINISHED.search(sentence, 0, cut.start())
    ]
    cuts = [(left, right) for left, right in cuts if " " in left and " " in right]
    cuts.sort(key=lambda cut: not english.QUESTION.match(cut[1]))
    return cuts[: tuning.MAX_CUTS]


def _sentences(text: str) -> Iterator[Sentence]:
    lines = (line for line in _LINE.finditer(text) if line[0].strip())
    for number, line in enumerate(lines):
        bullet = _BULLET.match(text, line.start(), line.end())
        start = bullet.end() if bullet else line.start()
        for stop in _SENTENCE_END.finditer(text, start, line.end()):
            piece = text[start : stop.end()]
            is_initial = english.INITIAL.match(text, stop.start())
            if is_initial or (stop[0] and english.ABBREVIATION.search(piece[-10:])):
                continue
            if words := piece.strip():
                first = start + len(piece) - len(piece.lstrip())
                yield Sentence(first, first + len(words), number, _HIDDEN in words)
            start = stop.end()


def _join_continuations(sentences: list[Sentence], text: str) -> list[Sentence]:
    """Keeps "She is six." with the statement before it, which says who she is."""
    joined = sentences[:1]
    for sentence in sentences[1:]:
        before = joined[-1]
        if (
            english.CONTINUES.match(text, sentence.start)
            and before.line == sentence.line
            and text[before.end - 1] == "."
            and not (before.quotes or sentence.quotes)
            and not english.REQUEST.match(text, before.start)
            and sentence.end - before.start <= tuning.MAX_JOINED_CHARACTERS
        ):
            joined[-1] = before._replace(end=sentence.end)
        else:
            joined.append(sentence)
    return joined


def _blank(match: re.Match[str]) -> str:
    """Replaces a match with line breaks, which keeps the positions of all other text."""
    return "\n" * len(match[0])


def _hide_speech(match: re.Match[str]) -> str:
    """Hides a quotation, unless it looks like a name, a title or a phrase to avoid."""
    words = match[0][1:].split()
    is_title = 2 * sum(word.istitle() for word in words) > len(words)
    is_name = len(words) < tuning.MIN_QUOTED_WORDS or is_title
    is_banned = english.BANS_WORDS.search(match.string, max(match.start() - 60, 0), match.start())
    if (is_name or is_banned) and not english.STANDING.search(match[0]):
        return match[0]
    return _HIDDEN * len(match[0])
