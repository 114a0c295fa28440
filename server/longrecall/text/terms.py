"""Turns text into the hashed terms that keyword search matches on.

The results are stored. After a change here, raise `features.VERSION`.
"""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple
from zlib import crc32

import numpy as np
import Stemmer

from longrecall.text.sentences import WORD

TERM = np.dtype([("word", "<u4"), ("weight", "<f2")])
"""A term's hash, and BM25's weight for how often it occurs in the passage."""

_K1, _B, _USUAL_LENGTH = 1.2, 0.6, 25

_DATA = Path(__file__).parent / "english"


def _lines(name: str) -> list[list[str]]:
    lines = (_DATA / name).read_text(encoding="utf-8").splitlines()
    return [line.split() for line in lines if line and not line.startswith("#")]


def _stop_words(language: str) -> frozenset[str]:
    lines = (_DATA / "stop-words.txt").read_text(encoding="utf-8").split(f"# {language}\n")[1]
    return frozenset(lines.partition("#")[0].split())


_STOP_WORDS = frozenset(word for line in _lines("stop-words.txt") for word in line)
_ENGLISH, _GERMAN = _stop_words("English"), _stop_words("German") - {"im"}
_UMLAUTS = re.compile("[äöüß]", re.IGNORECASE)
_ARABIC = re.compile("[\u0621-\u064a]")
_PLAIN_FORMS = {form: plain for plain, *forms in _lines("irregular-forms.txt") for form in forms}

# Scripts whose words stand without spaces or, in Korean, with their particles attached.
_SYLLABLES = "\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_UNSPACED = re.compile(f"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff{_SYLLABLES}]+")
_SYLLABLE = re.compile(f"[{_SYLLABLES}]")
# \w leaves out the vowel signs of Indic scripts.
_INDIC = "\u0900-\u0963\u0970-\u0dff"
# The group is not possessive, which Python before 3.11.5 gets wrong.
_CHUNK = re.compile(rf"[\w{_INDIC}]++(?:[-.@+]\w++)*(?:(?<=\b[a-z])(?:#|\+\+)(?!\w))?")
_LANGUAGE_NAME = re.compile(r"[a-z](?:#|\+\+)")
_PART = re.compile(rf"\d+|(?:[^\W\d_]|[{_INDIC}])+")
_CONTRACTION = re.compile(r"(?:n't|'s|'d|'m|'ll|'re|'ve)\b")
_CODED = re.compile(r"[\d.@_]")
# These are not identifiers: "3rd", "12-week", "2026", "500", "e.g".
_EVERYDAY = re.compile(r"\d{1,4}-?[a-z]+(?:-[a-z]+)*|(?:19|20)\d\d|\d?\d00|..?|[a-z]\.[a-z]")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u00ad\u200b-\u200d\ufeff]")
_LOOKALIKES = str.maketrans("’‘‐‑øłđıё", "''--oldiе")


class Words(NamedTuple):
    """The hashed terms of a text, in its order."""

    stems: list[int]
    identifiers: list[int]
    """Order numbers, addresses, versions and file names, whole. Their parts are stems."""


class _Stemmers(threading.local):
    def __init__(self) -> None:
        # The cache is off, since it would keep the words of a message that has been erased.
        self.english = Stemmer.Stemmer("english", 0)
        self.german = Stemmer.Stemmer("german", 0)
        self.russian = Stemmer.Stemmer("russian", 0)
        self.arabic = Stemmer.Stemmer("arabic", 0)


_stemmers = _Stemmers()


def bm25_weights(text: str) -> bytes:
    """Returns a passage's distinct terms with their weights, as an array of TERM."""
    stems, identifiers = words_of(text)
    damping = _K1 * (1 - _B + _B * len(stems) / _USUAL_LENGTH)
    counts = Counter(stems)
    if identifiers:
        counts |= Counter(identifiers)
    if language_of(text) == "German":
        german = german_stems(text)
        counts |= Counter(german[stem] for stem in stems)
    weights = [(word, n * (_K1 + 1) / (n + damping)) for word, n in counts.items()]
    return np.array(weights, dtype=TERM).tobytes()


def terms_in(text: str) -> set[int]:
    return set(np.frombuffer(bm25_weights(text), TERM)["word"].tolist())


def language_of(text: str) -> Literal["English", "German", "unknown"]:
    """Goes by stop words and umlauts, so a few bare words have no known language."""
    words = WORD.findall(text.lower())
    english = sum(map(_ENGLISH.__contains__, words))
    german = sum(map(_GERMAN.__contains__, words)) + bool(_UMLAUTS.search(text))
    # Some English stop words, such as "in" and "was", are German too.
    return "German" if german and 2 * german >= english else "English" if english else "unknown"


def has_stop_word(text: str) -> bool:
    return not _STOP_WORDS.isdisjoint(WORD.findall(normalize(text)))


def german_stems(text: str) -> dict[int, int]:
    """Maps each term to its German stem, which only German passages hold.

    In English text the German stemmer would turn "mother" into "moth".
    """
    stems = tokenize(text)[0]
    german = (f"de:{stem}" for stem in _stemmers.german.stemWords(stems))
    return dict(zip(hashed(stems), hashed(german), strict=True))


def words_of(text: str) -> Words:
    stems, identifiers = tokenize(text)
    return Words(hashed(stems), hashed(identifiers))


def hashed(words: Iterable[str]) -> list[int]:
    return [crc32(word.encode()) for word in words]


def tokenize(text: str) -> tuple[list[str], list[str]]:
    """Returns the stems and the identifiers of a text."""
    grams: list[str] = []
    text = normalize(text)
    if not text.isascii():
        grams = [gram for run in _UNSPACED.findall(text) for gram in _grams(run)]
        text = _UNSPACED.sub(" ", text)
    words, identifiers = [], []
    for chunk in _CHUNK.findall(_CONTRACTION.sub(" ", text)):
        if chunk.isalpha() or _LANGUAGE_NAME.fullmatch(chunk):
            words.append(chunk)
            continue
        words += _PART.findall(chunk)
        if _CODED.search(chunk) and not _EVERYDAY.fullmatch(chunk):
            identifiers.append(chunk[1:] if chunk[0] == "v" and chunk[1].isdigit() else chunk)
    words = [_PLAIN_FORMS.get(word, word) for word in words if word not in _STOP_WORDS]
    stems = _stemmers.english.stemWords(words)
    if not text.isascii():
        stems = _stemmers.russian.stemWords(stems)
        stems = [_stemmers.arabic.stemWord(s) if _ARABIC.match(s) else s for s in stems]
    return stems + grams, identifiers


def normalize(text: str) -> str:
    """Removes case and accents. Russian keeps its й, by which its stemmer knows endings."""
    if text.isascii():
        return text.lower()
    apart = unicodedata.normalize("NFKD", text).casefold().replace("и\u0306", "й")
    return unicodedata.normalize("NFC", _ACCENTS.sub("", apart)).translate(_LOOKALIKES)


def _grams(run: str) -> list[str]:
    """Returns each pair of characters, and each single character that can be a word."""
    return [run[i : i + 2] for i in range(len(run) - 1)] + _SYLLABLE.findall(run)
