"""Finds the words by which a user's texts name a subject: inflected, misspelt, or another name."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches
from itertools import islice
from typing import NamedTuple

import numpy as np

from longrecall.ranking.weights import WEIGHTS
from longrecall.subjects.concordance import TYPED_WORD, Concordance
from longrecall.subjects.meanings import Meanings
from longrecall.text.english.subjects import (
    CONTRACTION,
    FILLERS,
    PEOPLE_AND_PLACES,
    POSSESSOR,
    SUBJECT,
    THINGS,
    names_given,
)
from longrecall.text.sentences import WORD
from longrecall.text.terms import normalize, tokenize
from longrecall.text.tokens import encoding

_W = WEIGHTS.forgetting
_MIN_LETTERS, _MIN_SHORT_NAME = 4, 3
_MAX_LOOKALIKES, _MAX_RARE_WORDS = 20, 150


class Keyword(NamedTuple):
    word: str
    forms: set[str]
    """The words of the user's texts that stand for it."""
    owns: bool = False
    """Whether it only says whose the subject is, as in "Priya's wedding"."""
    is_name: bool = False

    @property
    def is_literal(self) -> bool:
        """To the model, one address or number is much like another, and "Will" is a verb."""
        return not (self.word.isalpha() and tokenize(self.word)[0])

    @property
    def is_uncommon(self) -> bool:
        return _rank(self.word) > _W["distinctive_rank"]


@dataclass(frozen=True)
class Names:
    _words: Concordance
    _meanings: Meanings

    def keywords(self, subject: str) -> list[Keyword]:
        possessors, found = POSSESSOR.findall(subject), {}
        for word, term in _terms_of(subject):
            own = self._words.by_term.get(term, set())
            forms = own | self._lookalikes(word, term, known=bool(own))
            found[term] = Keyword(word, forms, word in possessors, self._words.is_name(forms))
        # A name such as "Will" has no term, so it counts only as it was typed.
        return list(found.values()) or [Keyword(w, {w}) for w in TYPED_WORD.findall(subject)[-1:]]

    def given(self, keywords: Collection[Keyword], texts: Iterable[str]) -> set[str]:
        """Returns the names that these texts give the subject outright, as in "my wife Hania"."""
        known = {form for each in keywords if not each.owns for form in each.forms}
        names: set[str] = set()
        for text in texts:
            for word in names_given(
                TYPED_WORD.sub(lambda w: SUBJECT if w[0] in known else w[0], text)
            ):
                forms = self.forms_of(word)
                if word.istitle() or (is_rare(word) and any(map(str.istitle, forms))):
                    # A dog may be called Biscuit, which makes no biscuit a dog.
                    names.update(each for each in forms if is_rare(word) or not each.islower())
        return names

    def shortened(self, name: str) -> Iterator[str]:
        """Yields the names in the user's texts that may be short for this one."""
        for end in range(_MIN_SHORT_NAME, len(name) - 1):
            start = name[:end].title()
            for word in start, *(start + e for e in ("y", "ie", f"{start[-1]}y", f"{start[-1]}ie")):
                if self._words.is_name(self.forms_of(word)):
                    yield word

    def synonyms(self, subject: str, texts: Iterable[str], least: float) -> set[str]:
        """Returns the rare words of these texts that mean the subject, such as a drug's brand."""
        seen = Counter(word for text in texts for word in dict.fromkeys(TYPED_WORD.findall(text)))
        rare = (word for word, _ in seen.most_common() if word.isalpha() and is_rare(word))
        return set(self._alike(subject, list(islice(rare, _MAX_RARE_WORDS)), least))

    def is_person_or_place(self, subject: str) -> bool:
        """To the model, one of those means much the same as another, so it has no synonyms."""
        cosines = self._meanings.likeness(subject, [*PEOPLE_AND_PLACES, *THINGS])
        people, things = np.split(cosines, [len(PEOPLE_AND_PLACES)])
        return bool(people.mean() - things.mean() > _W["person_or_place"])

    def forms_of(self, word: str) -> set[str]:
        stems = tokenize(word)[0]
        return self._words.by_term.get(stems[0], set()) if len(stems) == 1 else set()

    def _lookalikes(self, word: str, term: str, *, known: bool) -> set[str]:
        """Returns misspellings, compounds, and kin such as "allergic" for "allergy"."""
        by_term, rare = self._words.by_term, is_rare(word)
        terms = (
            {each for each in by_term if term in each}
            if rare and len(term) > _MIN_LETTERS
            else set()
        )
        if term.isalpha() and len(term) >= _MIN_LETTERS:
            others = (each for each in by_term if each[0] == term[0] and each != term)
            close = get_close_matches(term, others, _MAX_LOOKALIKES, _W["spelling"])
            term_of = {min(sorted(by_term[each]), key=len): each for each in close}
            terms.update(map(term_of.__getitem__, self._alike(word, [*term_of], _W["same_family"])))
            for other, its_term in term_of.items():
                # A word that is common in the world is no misspelling, though the query may be.
                may_be_misspelt = is_rare(other) or (rare and not known)
                ratio = SequenceMatcher(None, normalize(word), normalize(other)).ratio()
                if may_be_misspelt and ratio > _W["misspelling"]:
                    terms.add(its_term)
        return {form for each in terms for form in by_term[each]}

    def _alike(self, subject: str, words: list[str], least: float) -> list[str]:
        """Returns those of the words that the model takes to mean nearly what `subject` does."""
        if not words:
            return []
        cosines = self._meanings.likeness(subject, words)
        alike = self._meanings.calibration.similarity(cosines) >= least
        return [word for word, is_alike in zip(words, alike, strict=True) if is_alike]


def _terms_of(subject: str) -> Iterator[tuple[str, str]]:
    """Yields each word that says something, with its term."""
    for typed in TYPED_WORD.findall(CONTRACTION.sub("", subject)):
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


def is_rare(word: str) -> bool:
    return _rank(word) == encoding().n_vocab
