"""Lets the words of a session's title find the passages that open it."""

import heapq
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np
from sqlalchemy import Connection

from longrecall.log import titles
from longrecall.log.users import UserRow
from longrecall.text.records import Candidate
from longrecall.text.terms import TERM

_MAX_SESSIONS = 5
_OPENING_PASSAGES = 2


def title_terms(
    db: Connection, user: UserRow, terms: Collection[int]
) -> tuple[dict[int, set[int]], Counter[int]]:
    """Returns the terms that each passage gets from its title, and how many titles hold each."""
    held = titles.holding(db, user, terms)
    counts = Counter(term for own in held.values() for term in own)
    best = heapq.nlargest(_MAX_SESSIONS, held, lambda s: sum(1 / counts[t] for t in held[s]))
    openings = {id: held[s] for s in best for id in titles.opening(db, user, s, _OPENING_PASSAGES)}
    return openings, counts


def with_title_terms(candidate: Candidate, titled: Mapping[int, set[int]]) -> Candidate:
    if (passage := candidate.passage).id not in titled:
        return candidate
    missing = titled[passage.id].difference(np.frombuffer(passage.words, TERM)["word"].tolist())
    words = passage.words + np.array([(term, 1) for term in missing], TERM).tobytes()
    return Candidate.of(passage._replace(words=words))
