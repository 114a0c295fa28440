import numpy as np
import pytest

from longrecall.settings import DEFAULT_MODEL
from longrecall_embeddings import Encoder, ModelError, load_encoder

TEXTS = [
    "I'm allergic to peanuts.",
    "Der Zug fährt um acht. 我下周三去成都。",
    "We sailed home. " * 50,
]
E5 = "intfloat/e5-small-v2"


@pytest.fixture(scope="module")
def original():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer


def test_vectors_agree_with_sentence_transformers(encoder, original):
    expected = original(DEFAULT_MODEL, device="cpu").encode(TEXTS)
    assert (encoder.encode_passages(TEXTS) * expected).sum(axis=1) == pytest.approx(1, abs=0.02)


def test_a_model_gets_the_prefixes_that_it_was_trained_with(original):
    encoder, model = load_encoder(E5), original(E5, device="cpu")
    query, passage = model.encode(["query: tea", "passage: tea"], normalize_embeddings=True)
    assert encoder.encode_query("tea") @ query > encoder.encode_query("tea") @ passage
    assert (
        encoder.encode_passages(["tea"])[0] @ passage > encoder.encode_passages(["tea"])[0] @ query
    )


@pytest.mark.parametrize(
    ("model", "fingerprint"), [(DEFAULT_MODEL, "71fcb32a9a4ef50a"), (E5, "793f957270ead6ee")]
)
def test_a_model_keeps_the_fingerprint_that_logs_have_recorded(model, fingerprint):
    assert load_encoder(model).card.fingerprint == fingerprint


def test_both_runtimes_serve_the_same_model(encoder):
    by_torch = load_encoder("all-MiniLM-L6-v2", "torch")
    assert by_torch.card == encoder.card
    assert by_torch.encode_query(TEXTS[0]) @ encoder.encode_query(TEXTS[0]) > 0.98


def test_a_model_in_a_folder_is_known_by_its_weights(encoder, original, tmp_path, monkeypatch):
    original(DEFAULT_MODEL, device="cpu").save(str(tmp_path / "mine"))
    monkeypatch.setattr("longrecall_embeddings.loading.user_cache_path", lambda name: tmp_path)
    assert load_encoder(str(tmp_path / "mine")).card.fingerprint == encoder.card.fingerprint


def test_a_folder_without_a_model_is_refused_by_name(tmp_path):
    with pytest.raises(ModelError, match=tmp_path.name):
        load_encoder(str(tmp_path), "torch")


def test_text_past_the_window_does_not_fit(encoder):
    assert encoder.fits("word " * 254)
    assert not encoder.fits("word " * 255)


def test_a_vector_that_is_not_finite_is_refused(encoder):
    def broken(texts, task, prefix):
        return np.full((len(texts), 384), np.nan, np.float32)

    broken.batch_size = 1
    with pytest.raises(ModelError, match="not finite"):
        Encoder(encoder.card, None, broken).encode_query("tea")
