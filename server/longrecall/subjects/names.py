"""Finds the words by which a user's texts name a subject: inflected, misspelt, or another name."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import pairwise
from typing import NamedTuple

from longrecall.ranking.calibration import Calibration
from longrecall.ranking.weights import WEIGHTS
from longrecall.subjects.concordance import TYPED_WORD, Concordance
from longrecall.text.english.subjects import FILLERS, NAMING, POSSESSOR
from longrecall.text.sentences import WORD
from longrecall.text.terms import normalize, tokenize
from longrecall.text.tokens import encoding
from longrecall_embeddings import Encoder

_W = WEIGHTS.forgetting
_MIN_LETTERS = 5
_MAX_LOOKALIKES, _MAX_OTHER_NAMES = 20, 150


class Keyword(NamedTuple):
    word: str
    forms: set[str]
    """The words of the user's texts that stand for it."""
    suffices: bool
    """Whether it names the subject even without the query's other words."""


@dataclass(frozen=True)
class Names:
    _words: Concordance
    _encoder: Encoder
    _calibration: Calibration

    def keywords(self, subject: str) -> list[Keyword]:
        possessors, found = POSSESSOR.findall(subject), {}
        for word, term in _terms_of(subject):
            own = self._words.by_term.get(term, set())
            forms = own | self._lookalikes(word, term, known=bool(own))
            distinctive = self._words.is_name(forms) or _is_uncommon(word)
            found[term] = Keyword(word, forms, distinctive and word not in possessors)
        # A name such as "Will" or "The Who" has only stop words.
        words = TYPED_WORD.findall(subject)
        return list(found.values()) or [Keyword(word, {word}, False) for word in words]

    def others(
        self, keywords: Collection[Keyword], texts: Iterable[str], found: set[int]
    ) -> set[str]:
        """Returns other names that `texts` give the subject. `found` are the texts that name it."""
        known = {form for keyword in keywords for form in keyword.forms}
        seen, beside = Counter[str](), Counter[str]()
        for text in texts:
            words = list(TYPED_WORD.finditer(text))
            seen.update({word[0] for word in words} - known)
            for one, other in pairwise(words):
                if NAMING.fullmatch(text, one.end(), other.start()):
                    if one[0] in known:
                        beside[other[0]] += 1
                    elif other[0] in known and "(" in text[one.end() : other.start()]:
                        beside[one[0]] += 1
        unusual = [word for word, _ in seen.most_common() if self._forms(word) and _is_rare(word)]
        subject = " ".join(keyword.word for keyword in keywords)
        names = set(self._alike(subject, unusual[:_MAX_OTHER_NAMES], _W["other_name"]))
        for word in beside.keys() - known:
            is_name = self._words.is_name(self._forms(word)) and _is_uncommon(word)
            if is_name and beside[word] >= _W["beside"] * len(found):
                names.add(word)
        return {form for word in names for form in self._forms(word)}

    def _forms(self, word: str) -> set[str]:
        stems = tokenize(word)[0]
        return self._words.by_term.get(stems[0], set()) if len(stems) == 1 else set()

    def _lookalikes(self, word: str, term: str, *, known: bool) -> set[str]:
        """Returns misspellings and compounds, and words of one family such as "allergic"."""
        by_term = self._words.by_term
        rare = _is_rare(word)
        terms = (
            {each for each in by_term if term in each}
            if rare and len(term) >= _MIN_LETTERS
            else set()
        )
        if term.isalpha() and len(term) >= _MIN_LETTERS - 1:
            close = get_close_matches(term, by_term, _MAX_LOOKALIKES, _W["spelling"])
            term_of = {min(by_term[each], key=len): each for each in close if each != term}
            alike = self._alike(word, list(term_of), _W["same_family"])
            terms.update(term_of[each] for each in alike)
            close = get_close_matches(
                normalize(word),
                {normalize(w): 0 for w in term_of},
                _MAX_LOOKALIKES,
                _W["misspelling"],
            )
            terms.update(
                t
                for w, t in term_of.items()
                if normalize(w) in close and (_is_rare(w) or (rare and not known))
            )
        return {form for each in terms for form in by_term[each]}

    def _alike(self, subject: str, words: list[str], least: float) -> list[str]:
        """Returns those of the words that the model takes to mean nearly what `subject` does."""
        if not words:
            return []
        own, *others = self._encoder.encode_passages([subject, *words])
        alike = (self._calibration.similarity(own @ other) >= least for other in others)
        return [word for word, is_alike in zip(words, alike, strict=True) if is_alike]


def _terms_of(subject: str) -> Iterable[tuple[str, str]]:
    """Yields each word that says something, with its term."""
    for typed in TYPED_WORD.findall(subject.replace("’", "'").replace("'s", "")):
        if identifiers := tokenize(typed)[1]:
            yield typed, identifiers[0]
            continue
        for word in WORD.findall(typed):
            stems = [] if word.lower() in FILLERS else tokenize(word)[0]
            # Chinese and Japanese give pairs of characters, and single ones that say too little.
            yield from ((word, stem) for stem in stems if len(stem) > 1 or len(word) == 1)


def _rank(word: str) -> int:
    """How rare a word is in the world, going by the tokenizer's table, which is in that order."""
    tokens = encoding().encode_ordinary(f" {word.lower()}")
    return tokens[0] if len(tokens) == 1 else encoding().n_vocab


def _is_uncommon(word: str) -> bool:
    return _rank(word) > _W["distinctive_rank"]


def _is_rare(word: str) -> bool:
    return _rank(word) == encoding().n_vocab
