"""Properties of the ranker's pure functions."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longrecall import limits
from longrecall.fields import microseconds
from longrecall.messages import Message
from longrecall.ranking.calibration import Calibration
from longrecall.ranking.candidates import Candidates, widen
from longrecall.ranking.corpus import Corpus
from longrecall.ranking.ranker import Ranking
from longrecall.ranking.signals import SIGNALS
from longrecall.ranking.weights import WEIGHTS
from longrecall.retrieval.query import parse_query
from longrecall.text.features import FEATURES, features_of
from longrecall.text.passages import Filter, Passage
from longrecall.text.records import Candidate
from longrecall.text.terms import bm25_weights

WORDS = (
    "last next this 31 29 0 999 years ago february winter 2024 1900-01-01 99/99/2020 tuesday in "
    "what did I you it ? kayak Ana's İ ² ٣ now correction: thanks where were we ORD-123 yes"
)
texts = st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=4), max_size=7).map(" ".join)
moments = st.datetimes(datetime(1900, 1, 2), datetime(2999, 12, 30), timezones=st.just(UTC))  # noqa: DTZ001
SCALE = Calibration(
    np.float32([1, 0, 0]), np.float32([0, 0, 0]), unrelated=0, answering=0.5, apart=0
)


def query_of(text, now, recent=()):
    said = [Message(role="user", content=each) for each in recent]
    return parse_query(
        text, now=now, zone=ZoneInfo("Asia/Tokyo"), recent=said, speakers={"Ana", " "}
    )


@st.composite
def candidates(draw):
    passages = []
    for id in draw(st.lists(st.integers(1, 20), unique=True, max_size=12)):
        text, timestamp = draw(texts), id * 10**11
        vector = draw(st.sampled_from([None, (1, 0, 0), (0, 1, 0), (0, 0.6, 0.8)]))
        where = id, id // 2, f"m{id // 2}", f"s{id // 10}", bytes([id]), id - 1 if id % 10 else None
        speaker = ("user", "Ana") if id // 2 % 2 else ("assistant", None)
        derived = (
            bm25_weights(text),
            features_of(text, timestamp),
            vector and np.array(vector, "<f2").tobytes(),
        )
        passages.append(Passage(*where, *speaker, timestamp, "", text, id % 3 == 0, *derived))
    return passages


@settings(max_examples=300)
@given(texts, moments, st.lists(texts, max_size=2), candidates(), st.sets(st.integers(1, 20)))
def test_only_admitted_passages_come_back_whatever_their_order(text, now, recent, found, barred):
    query = query_of(text, now, recent)
    corpus, vector = Corpus(20, dict.fromkeys(query.words[::2], 2)), np.float32([0, 0.8, 0.6])
    found = [p._replace(tags="barred" if p.id in barred else "wanted") for p in found]
    filter = Filter(tags=(frozenset(["wanted"]),))
    ranking, reverse = (
        Ranking(Candidates(query, vector, map(Candidate.of, each), corpus, filter, SCALE))
        for each in (found, found[::-1])
    )
    hits = ranking.best(100, explain=True)
    assert hits == reverse.best(100, explain=True)
    assert sorted(hit.id for hit in hits) == sorted(
        {p.message for p in found if p.id not in barred}
    )
    assert all(np.isfinite(hit.score) for hit in hits)
    assert 0 <= ranking.confidence <= 1
    for find in ranking.relevant(explain=False):
        assert barred.isdisjoint(f.passage.id for f in (find, *find.context, *find.corrections))


@settings(max_examples=300)
@given(texts, moments)
def test_any_text_at_any_time_has_traits(text, moment):
    [features] = np.frombuffer(features_of(text, microseconds(moment)), FEATURES)
    assert features["tokens"] > 0
    assert features["first_day"] <= features["last_day"]


@pytest.mark.parametrize("filler", ["z", " ", "a.", "may 1 ", "牙"])
def test_a_request_is_heard_at_either_end_of_the_longest_query(filler):
    paste = filler * ((limits.TEXT_CHARACTERS - 20) // len(filler))
    query = query_of(f"kayak {paste} paddle", datetime.now(UTC))
    assert len(query.text) <= 1001
    assert set(query_of("kayak paddle", datetime.now(UTC)).words) <= set(query.words)


def test_every_finite_half_is_widened_as_numpy_would():
    halves = np.arange(2**16, dtype="<u2").view("<f2")
    halves = halves[np.isfinite(halves)]
    assert np.array_equal(widen(halves.tobytes()), halves.astype(np.float32))


def test_the_file_has_a_weight_for_each_fitted_signal_and_no_other():
    assert sorted([*WEIGHTS.signals, *WEIGHTS.set_signals]) == sorted(SIGNALS)
    assert WEIGHTS.in_a_statement.keys() <= SIGNALS.keys()
