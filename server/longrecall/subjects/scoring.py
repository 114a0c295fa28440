"""Scores each of a user's texts for one subject. A score of 1 or more makes it a match."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from longrecall.ranking.weights import WEIGHTS
from longrecall.subjects.concordance import TYPED_WORD
from longrecall.subjects.holdings import Holdings, texts_of
from longrecall.subjects.names import Keyword, Names, is_rare
from longrecall.text.english.kinds import kind_of
from longrecall.text.sentences import split_sentences
from longrecall_embeddings import Vectors

_W = WEIGHTS.forgetting
_TEXTS_READ_FOR_NAMES, _CHARACTERS_READ_FOR_NAMES = 60, 5000


def scores_for(
    subject: str, held: Holdings, names: Names, meaning: Vectors
) -> tuple[Vectors, set[str]]:
    """`meaning` says how near each text is to the subject. Also returns the words that name it."""
    keywords = names.keywords(subject)
    places = [held.words.holding(keyword.forms) for keyword in keywords]
    named = _naming(held, keywords, places)
    others = _short_names(held, names, keywords, named)
    for words in _instances(held, subject):
        named |= set.intersection(*(held.words.holding([word]) for word in words))
        others.update(*(names.forms_of(w) for w in words if w.isalpha() and is_rare(w)))
    if named and all(keyword.is_literal for keyword in keywords):
        meaning = np.zeros_like(meaning)
    # In a history that is all about one project, every text is near any part of it.
    meaning = np.maximum(meaning - np.median(meaning), 0)
    scores = _W["meaning"] * meaning + _W["words"] * _share_of_words(held, places)
    # A long text holds many words and meanings by chance.
    lengths = np.maximum(np.array(held.words.lengths) / _W["short_text_words"], 1)
    scores /= lengths ** _W["length_penalty"]
    if not named and scores.max() >= _W["best_guess"]:
        scores /= min(scores.max() * _W["near_the_best"], 1)
    scores[list(named)] += 1

    others |= _other_names(held, names, keywords, _with_context(held, scores))
    scores[list(held.words.holding(others) - named)] += 1
    return _with_context(held, scores), others.union(*(each.forms for each in keywords))


def _instances(held: Holdings, subject: str) -> set[tuple[str, ...]]:
    """If the subject is a kind, such as "my address", returns the words of each one given."""
    if not (pattern := kind_of(subject)):
        return set()
    own = [number for number, place in held.messages.items() if place.role == "user"]
    texts = itertools.chain(
        (message.text for _, message in held.read(own)),
        (rows[-1].text for rows in held.facts.values()),
    )
    found = (groups for text in texts for groups in pattern.findall(text))
    return {tuple(TYPED_WORD.findall("".join(groups))) for groups in found}


def _short_names(
    held: Holdings, names: Names, keywords: Sequence[Keyword], named: Collection[int]
) -> set[str]:
    """Returns "Toby" for "Tobias", if a session has both."""
    sessions = {held.messages[number].session for number in named if number in held.messages}
    beside = {number for session in sessions for number in held.sessions[session]}
    people = (each.word for each in keywords if each.is_name and not each.owns)
    short = itertools.chain.from_iterable(map(names.shortened, people))
    return {word for word in short if held.words.holding([word]) & beside}


def _other_names(
    held: Holdings, names: Names, keywords: Sequence[Keyword], scores: Vectors
) -> set[str]:
    """Reads the likeliest messages for further words that name the subject."""
    likeliest = np.argsort(-scores)[:_TEXTS_READ_FOR_NAMES].tolist()
    texts = {n: message.text[:_CHARACTERS_READ_FOR_NAMES] for n, message in held.read(likeliest)}
    matches = [text for number, text in texts.items() if scores[number] >= 1]
    found, subject = names.given(keywords, matches), " ".join(each.word for each in keywords)
    if names.is_person_or_place(subject):
        return found
    for word in names.synonyms(subject, texts.values(), _W["synonym"]):
        found |= names.forms_of(word)
    # Less likeness will do for a name that only the assistant has brought up in a match.
    for word in names.synonyms(subject, matches, _W["echo"]):
        places = held.words.holding(forms := names.forms_of(word)) & held.messages.keys()
        if held.words.is_name(forms) and all(held.messages[n].role != "user" for n in places):
            found |= forms
    return found


def _naming(held: Holdings, keywords: Sequence[Keyword], places: Sequence[set[int]]) -> set[int]:
    """Returns the texts that have all the keywords in one sentence, or one that is enough alone."""
    named = set.intersection(*places) if places else set()
    if len(keywords) > 1:
        named -= set(_scattered(held, keywords, named))
    most = _W["spread"] * (len(named) + 2)
    for keyword, at in zip(keywords, places, strict=True):
        if not keyword.owns and (keyword.is_name or (keyword.is_uncommon and len(at) <= most)):
            named |= at
    return named


def _scattered(
    held: Holdings, keywords: Sequence[Keyword], numbers: Collection[int]
) -> Iterator[int]:
    for number, message in held.read(numbers):
        sentences = itertools.chain.from_iterable(map(split_sentences, texts_of(message)))
        in_each = map(TYPED_WORD.findall, sentences)
        if not any(all(not k.forms.isdisjoint(words) for k in keywords) for words in in_each):
            yield number


def _share_of_words(held: Holdings, places: Sequence[set[int]]) -> Vectors:
    """Returns how much of the query each text holds. Rarer keywords count for more."""
    share = np.zeros(held.words.size, np.float32)
    weights = [math.log(1 + held.words.size / len(at)) if at else 0 for at in places]
    for at, weight in zip(places, weights, strict=True):
        share[list(at)] += weight / (sum(weights) or 1)
    return share


def _with_context(held: Holdings, scores: Vectors) -> Vectors:
    """Raises the messages near a match, and under a title that is one. A match's reply is one."""
    context = np.zeros_like(scores)
    titled = {heading.id for number, heading in held.titles.items() if scores[number] >= 1}
    replies = []
    for session, numbers in held.sessions.items():
        context[numbers] = _W["under_title"] if session in titled else 0
        for in_order in numbers, numbers[::-1]:
            carried = 0.0
            for number in in_order:
                context[number] = max(context[number], carried)
                carried = _W["beside_match"] if scores[number] >= 1 else carried * _W["fading"]
        replies += [
            reply
            for asked, reply in itertools.pairwise(numbers)
            if scores[asked] >= 1 and held.messages[asked].role in ("user", "tool")
            if held.messages[reply].role == "assistant"
        ]
    raised = scores + context
    raised[replies] = np.maximum(raised[replies], 1)
    return raised
