"""Finds the messages, titles and facts that bear on a subject.

It reads all that the user has, since a search misses the hundredth mention and superseded messages.
"""

import itertools
import re
from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np

from longrecall import limits
from longrecall.errors import InvalidInput
from longrecall.facts.store.records import fact_of
from longrecall.facts.tuning import LIST_THRESHOLD
from longrecall.fields import moment_at
from longrecall.jobs.priority import PriorityGate
from longrecall.log import Log, titles
from longrecall.log.users import UserRow
from longrecall.messages import StoredMessage
from longrecall.results import Fact, Hit, Mentions
from longrecall.subjects.concordance import TYPED_WORD
from longrecall.subjects.holdings import Holdings, contents_of
from longrecall.subjects.meanings import Meanings
from longrecall.subjects.names import Names
from longrecall.subjects.scoring import scores_for
from longrecall.text.english.subjects import subjects_in
from longrecall_embeddings import Encoder

_SHOWN_CHARACTERS = 600
_NO_SUBJECT = re.compile(r"(?:[Ee]verything|[Aa]ll|me|myself)\W*")


class SubjectFinder:
    def __init__(self, log: Log, encoder: Encoder, priority: PriorityGate) -> None:
        self._log, self._encoder, self._priority = log, encoder, priority

    @cached_property
    def _meanings(self) -> Meanings:
        return Meanings(self._encoder)

    def find(self, user: UserRow, query: str) -> Mentions:
        if len(subjects := subjects_in(query)) > limits.SUBJECTS:
            raise InvalidInput(f"query: this names over {limits.SUBJECTS} subjects. Ask for fewer.")
        if all(_NO_SUBJECT.fullmatch(each) for each in subjects):
            raise InvalidInput("query: name a subject. To forget everything, erase the user.")
        held = Holdings(self._log, user, self._priority.give_way)
        if not held.words.size:
            return Mentions(matches=[], facts=[])
        vectors = np.array([self._meanings.of_subject(each) for each in subjects])
        meanings = self._meanings.calibration.meaning(held.nearness(vectors))
        names = Names(held.words, self._meanings)
        scores, words = np.zeros(held.words.size, np.float32), set[str]()
        for subject, meaning in zip(subjects, meanings, strict=True):
            own, forms = scores_for(subject, held, names, meaning)
            scores, words = np.maximum(scores, own), words | forms
        found = {int(number): float(scores[number]) for number in np.flatnonzero(scores >= 1)}
        hits = [_hit(message, found[n], words) for n, message in held.read(found)]
        hits += _titles(user, held, found)
        hits.sort(key=lambda hit: -hit.score)
        return Mentions(matches=hits, facts=list(_facts(held, found)))


def _hit(message: StoredMessage, score: float, words: Collection[str]) -> Hit:
    """Shows the place that names the subject, which may lie in a tool call or in reasoning."""
    texts = itertools.chain([message.text], contents_of(message))
    places = ((t, w.start()) for t in texts for w in TYPED_WORD.finditer(t) if w[0] in words)
    text, at = next(places, (message.text, 0))
    start = max(min(at - _SHOWN_CHARACTERS // 3, len(text) - _SHOWN_CHARACTERS), 0)
    start = text.find(" ", start, at) + 1 or start if start else 0
    shown = text[start : start + _SHOWN_CHARACTERS]
    return Hit(
        id=message.id,
        session=message.session,
        role=message.role,
        name=message.name,
        timestamp=message.timestamp,
        text=shown,
        excerpt=shown != message.text,
        score=score,
        metadata=message.metadata,
    )


def _titles(user: UserRow, held: Holdings, found: dict[int, float]) -> Iterator[Hit]:
    for number, (session, title, last) in held.titles.items():
        if number in found:
            yield Hit(
                id=titles.public_id(user.hash(session)),
                session=session,
                role="system",
                name="title",
                timestamp=moment_at(last),
                text=title,
                excerpt=False,
                score=found[number],
                metadata=None,
            )


def _facts(held: Holdings, found: Collection[int]) -> Iterator[Fact]:
    """Yields the facts that bear on it, and those that would go with their messages."""
    leaving = {held.messages[n].sort_key.sequence for n in found if n in held.messages}
    for number, rows in held.facts.items():
        gone = [row.sequence in leaving for row in rows]
        goes = any(gone) if rows[0].was_extracted else all(gone)
        own = [row for row in rows if not row.is_tie]
        listed = any(row.lasting >= LIST_THRESHOLD or row.kind == "instruction" for row in own)
        if own and ((goes and listed) or (number in found and not goes)):
            yield fact_of(own)
