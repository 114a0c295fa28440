import numpy as np
import pytest

from longrecall.facts.classifier import Classifier
from longrecall.facts.model import VERSION, FactModel


@pytest.mark.parametrize(
    ("query", "kind"),
    [
        ("hello, how are you?", "no_memory"),
        ("what's 17 * 23?", "no_memory"),
        ("book me a restaurant", "task"),
        ("When did Joanna visit her aunt?", "past"),
        ("what did you tell me about the boiler?", "past"),
        ("Где я живу?", "past"),
        ("what do you know about me?", "profile"),
        ("I adopted a tortoise last year.", "statement"),
    ],
)
def test_a_turn_is_classified(fact_model, encoder, query, kind):
    turn = fact_model.classify_turn(query, encoder.encode_query(query))
    assert getattr(turn, kind) > 0.7
    assert sum(turn) == pytest.approx(1, abs=1e-5)


def test_a_saved_model_gives_the_same_results(fact_model, encoder):
    loaded = FactModel.from_bytes(fact_model.to_bytes())
    text = "I sail on Sundays"
    vector = encoder.encode_query(text)
    assert loaded.classify_turn(text, vector) == fact_model.classify_turn(text, vector)
    assert loaded.to_bytes() == fact_model.to_bytes()


def test_a_stale_or_empty_cache_is_refused(fact_model):
    stale = fact_model.to_bytes().replace(
        VERSION.encode("utf-32-le"), ("x" * len(VERSION)).encode("utf-32-le")
    )
    for saved in (stale, b""):
        with pytest.raises(ValueError, match="Fit it again"):
            FactModel.from_bytes(saved)


def test_the_classifier_recovers_known_probabilities():
    features = np.array([[0]] * 100 + [[1]] * 100, np.float32)
    labels = [0] * 90 + [1] * 10 + [0] * 30 + [1] * 70
    classifier = Classifier.fit(features, labels, penalty=1e-3)
    assert classifier.probabilities(features[[0, -1]])[:, 1] == pytest.approx([0.1, 0.7], abs=0.01)
