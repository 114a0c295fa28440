"""Each kind of model that sentence-transformers can save, cut down from the default one."""

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import (
    BoW,
    Dense,
    Pooling,
    Router,
    StaticEmbedding,
    Transformer,
)
from transformers import AutoConfig, AutoModel, AutoTokenizer

from longrecall.settings import DEFAULT_MODEL
from longrecall_embeddings import ModelError, load_encoder
from longrecall_embeddings.export import export
from longrecall_embeddings.loading import load_converted

TEXTS = [
    "",
    "Tea",
    "I'm allergic to PEANUTS.",
    "Der Zug fährt um acht. 我下周三去成都。",
    "We sailed home. " * 6 + "The invoice was paid by my dentist in Lisbon. " * 40,
]
PROMPTS = {"query": "Find the note that answers this question: ", "document": "A note: "}
WIDTH = 384


@pytest.fixture(scope="module")
def one_layer(tmp_path_factory):
    """The default model's first layer, with a tokenizer that keeps capitals."""
    folder = tmp_path_factory.mktemp("one-layer")
    config = AutoConfig.from_pretrained(DEFAULT_MODEL, num_hidden_layers=1)
    AutoModel.from_pretrained(DEFAULT_MODEL, config=config).save_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(
        DEFAULT_MODEL, do_lower_case=False, model_max_length=64
    )
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture
def save(tmp_path):
    torch.manual_seed(0)

    def save(modules, **settings):
        SentenceTransformer(modules=modules, device="cpu", **settings).save(
            str(tmp_path / "model"), create_model_card=False
        )
        return str(tmp_path / "model")

    return save


@pytest.fixture
def convert(tmp_path):
    """Converts in this process, since a child would spend seconds importing torch."""

    def convert(model):
        (tmp_path / "copy").mkdir()
        export(model, tmp_path / "copy")
        return load_converted(tmp_path / "copy")

    return convert


def mean(source, *, include_prompt=True, **options):
    return [Transformer(source, **options), Pooling(WIDTH, include_prompt=include_prompt)]


def static(source):
    module = Transformer(source)
    table = module.model.get_input_embeddings().weight.detach()
    return [StaticEmbedding(module.tokenizer, table)]


def routes(query, document):
    return [Router.for_query_document(query, document)]


KINDS = {
    "router": lambda s: (routes(static(s), mean(s, max_seq_length=32)), {"prompts": PROMPTS}),
    "router after pooling": lambda s: (
        mean(s) + routes([Dense(WIDTH, 96)], [Dense(WIDTH, 96)]),
        {},
    ),
    "prompt left out of pooling": lambda s: (mean(s, include_prompt=False), {"prompts": PROMPTS}),
    "static": lambda s: (static(s), {}),
    "truncate_dim and a length for each task": lambda s: (
        mean(s, query_length=8, document_length=24),
        {"truncate_dim": 64},
    ),
    "dense head, lower case, left truncation and a default prompt": lambda s: (
        [
            *mean(s, do_lower_case=True, processor_kwargs={"truncation_side": "left"}),
            Dense(WIDTH, 96),
        ],
        {"prompts": {"topic": "Name the topic: "}, "default_prompt_name": "topic"},
    ),
}


def assert_gives_the_librarys_vectors(encoder, model, distance):
    library = SentenceTransformer(model, device="cpu")
    expected = [
        *library.encode_query(TEXTS, normalize_embeddings=True),
        *library.encode_document(TEXTS, normalize_embeddings=True),
    ]
    vectors = np.array([*map(encoder.encode_query, TEXTS), *encoder.encode_passages(TEXTS)])
    assert vectors.shape[1] == encoder.card.dimension
    assert np.linalg.norm(vectors - expected, axis=1) == pytest.approx(0, abs=distance)


@pytest.mark.parametrize("kind", KINDS)
def test_both_runtimes_give_the_librarys_vectors(kind, one_layer, save, convert):
    modules, settings = KINDS[kind](one_layer)
    model = save(modules, **settings)
    by_torch, by_onnx = load_encoder(model, "torch"), convert(model)
    assert by_onnx.card == by_torch.card
    assert_gives_the_librarys_vectors(by_torch, model, 1e-4)
    assert_gives_the_librarys_vectors(by_onnx, model, 0.1)


def test_a_passage_fits_the_window_of_the_document_route(one_layer, save):
    model = save(routes(mean(one_layer), mean(one_layer, max_seq_length=16)))
    encoder = load_encoder(model, "torch")
    assert encoder.fits("word " * 14)
    assert not encoder.fits("word " * 15)


def test_settings_that_change_the_vectors_change_the_fingerprint(one_layer, save):
    def fingerprint(modules, **settings):
        return load_encoder(save(modules, prompts=PROMPTS, **settings), "torch").card.fingerprint

    fingerprints = [
        fingerprint(mean(one_layer)),
        fingerprint(mean(one_layer), truncate_dim=64),
        fingerprint(mean(one_layer), truncate_dim=32),
        fingerprint(mean(one_layer, include_prompt=False)),
        fingerprint(mean(one_layer, query_length=8)),
        fingerprint(mean(one_layer, document_length=8)),
        fingerprint([Transformer(one_layer), *routes([Pooling(WIDTH, "cls")], [Pooling(WIDTH)])]),
    ]
    assert len(set(fingerprints)) == len(fingerprints)


def test_a_prompt_named_passage_is_used_for_passages(one_layer, save):
    model = save(mean(one_layer), prompts={"passage": "A note: "})
    expected = SentenceTransformer(model, device="cpu").encode_document(
        TEXTS, prompt_name="passage", normalize_embeddings=True
    )
    assert load_encoder(model, "torch").encode_passages(TEXTS) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("modules", "cause"),
    [
        (lambda s: [BoW(["tea", "coffee"])], "BoW module that has no fast tokenizer"),
        (lambda s: [Router({"left": mean(s)})], "No route found for task type 'query'"),
        (
            lambda s: mean(s) + routes([Dense(WIDTH, 8)], [Dense(WIDTH, 16)]),
            "queries 8 dimensions and documents 16",
        ),
    ],
)
def test_a_model_that_cannot_serve_is_refused_with_the_cause(
    modules, cause, one_layer, save, convert
):
    model = save(modules(one_layer))
    with pytest.raises(ModelError, match=cause):
        load_encoder(model, "torch")
    with pytest.raises(ModelError, match=cause):
        convert(model)


def test_a_model_that_only_torch_can_serve_says_so(one_layer, save, tmp_path, monkeypatch):
    monkeypatch.setattr("longrecall_embeddings.loading.user_cache_path", lambda name: tmp_path)
    model = save(mean(one_layer, processing_kwargs={"text": {"add_special_tokens": False}}))
    with pytest.raises(ModelError, match=r"(?s)processing_kwargs.*--runtime torch"):
        load_encoder(model, "onnx")
    expected = SentenceTransformer(model, device="cpu").encode_query(
        "tea", normalize_embeddings=True
    )
    assert load_encoder(model, "torch").encode_query("tea") == pytest.approx(expected, abs=1e-4)


def test_a_failure_to_quantize_is_reported(one_layer, save, convert, monkeypatch):
    def full_disk(*arguments, **options):
        raise OSError("No space left on device")

    monkeypatch.setattr("longrecall_embeddings.quantizing.quantize_dynamic", full_disk)
    with pytest.raises(ModelError, match="No space left on device"):
        convert(save(mean(one_layer)))


def test_a_copy_that_eight_bits_would_spoil_keeps_its_weights_and_says_so(
    one_layer, save, convert, monkeypatch, capsys
):
    monkeypatch.setattr("longrecall_embeddings.export._MAX_QUANTIZED_ERROR", 0)
    model = save(mean(one_layer), prompts=PROMPTS)
    assert_gives_the_librarys_vectors(convert(model), model, 1e-4)
    assert "32-bit ones are kept" in capsys.readouterr().out
