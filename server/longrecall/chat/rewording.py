"""Judges by their words whether one message is another wording of an earlier one."""

import re
from difflib import SequenceMatcher, get_close_matches

from longrecall.text.terms import tokenize

_REWRITE_SHARE = 0.5
_CORRECTION_SHARE = 0.8
_SPELLING_SHARE = 0.8
_MAX_WORDS_COMPARED = 400
_MAX_RESPELT = 10
_MIN_WORDS, _MIN_RARE_WORDS = 3, 2
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
_STOCK_PHRASES = """
    hi, hello there, hey, good morning, afternoon, evening, day, how are you doing today,
    how's it going, what's up, who is this, what can you do, help me please, I have a question,
    I need some help, thanks, thank you, yes, no, ok, okay, tell me more, go on, keep going,
    continue, try that again, give me another one, and the next, こんにちは, おはようございます,
    你好吗, 早上好
"""


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


_STOCK_WORDS = frozenset(_words(_STOCK_PHRASES))


def is_distinctive(text: str) -> bool:
    """Whether it is more than a greeting or a "tell me more", which people say again and again."""
    words = _words(text)
    return len(words) >= _MIN_WORDS and len(set(words) - _STOCK_WORDS) >= _MIN_RARE_WORDS


def rewrites(new: str, old: str, earlier: str = "") -> bool:
    """Whether they share half of their words, apart from stop words.

    The words of the `earlier` question are the chat's subject or a template, so they do not count.
    If both have some, they may well be two of a series, and need more than half.
    """
    one, other, template = (set(tokenize(text)[0]) for text in (new, old, earlier))
    in_series = bool(one & other & template)
    one, other = one - template, other - template
    share = 2 * len(one & other) / (len(one) + len(other) or 1)
    return new == old or (share > _REWRITE_SHARE if in_series else share >= _REWRITE_SHARE)


def corrects(new: str, old: str) -> bool:
    """Whether nearly all words are the same and in the same order, unlike a follow-up's."""
    one, other = _words(new), _words(old)
    if max(len(one), len(other)) > _MAX_WORDS_COMPARED:
        # Comparing their order would take quadratic time.
        return SequenceMatcher(None, one, other).quick_ratio() >= (1 + _CORRECTION_SHARE) / 2
    return SequenceMatcher(None, one, other, autojunk=False).ratio() >= _CORRECTION_SHARE


def says_all_of(new: str, old: str) -> bool:
    """Whether it has each word of the old text, or another spelling of it."""
    one, other = set(_words(new)), set(_words(old))
    added, dropped = one - other, other - one
    return len(dropped) <= _MAX_RESPELT and all(
        word.isalpha() and get_close_matches(word, added, 1, _SPELLING_SHARE) for word in dropped
    )
