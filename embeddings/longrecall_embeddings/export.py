"""Converts a model to ONNX: `python -m longrecall_embeddings.export NAME FOLDER`.

It runs in a child process, because importing torch costs seconds and most of the memory.
"""

import dataclasses
import json
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from longrecall_embeddings.encoder import Encoder, ModelError, Vectors
from longrecall_embeddings.loading import CARD, GRAPH, TOKENIZER
from longrecall_embeddings.onnx_runtime import OnnxRuntime
from longrecall_embeddings.quantizing import quantize
from longrecall_embeddings.torch_runtime import TorchRuntime, describe, load_model, tokenizer_of

_SAMPLES = [
    "Yes.",
    "Où est la gare? 我下周三去成都。",
    "Invoice QX-7731 was paid on Friday, so the order ships tomorrow.",
    "What did you recommend for my sister's birthday last week?",
    "I have been learning the cello since March, and I practise scales every morning.",
    "def main(): return load(path)['items'][0]  # handle errors",
]
_CHECKS = [
    "Thanks!",
    "Which train goes to the airport?",
    "My daughter is allergic to peanuts, so we read every label.",
    "The build fails with error E0432 after the upgrade to 2.4.1.",
    "Wir sind im Mai nach Hamburg gezogen. У меня новая работа.",
    "The tomatoes need water twice a week. " * 80,
]
# A copy's error, as a share of the usual distance between unrelated texts.
_MOST_ERROR, _MOST_QUANTIZED_ERROR = 0.0005, 0.02


class _WholeModel(torch.nn.Module):  # type: ignore[misc]
    """Pooling included. It takes one text at a time, so nothing is padded."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Any) -> Any:
        features = {"input_ids": input_ids, "attention_mask": torch.ones_like(input_ids)}
        return self.model(features)["sentence_embedding"]


def export(name: str, folder: Path) -> None:
    model = load_model(name, device="cpu", model_kwargs={"attn_implementation": "eager"}).float()
    card, tokenizer = describe(name, model), tokenizer_of(model)
    original = Encoder(card, tokenizer, TorchRuntime(model)).encode_passages(_CHECKS)
    samples = [tokenizer.encode(text).ids for text in _SAMPLES]

    def error_of(graph: Path) -> float:
        copy = Encoder(card, tokenizer, OnnxRuntime(graph, tokenizer))
        return _error(original, copy.encode_passages(_CHECKS))

    _trace(model, samples[1], folder / GRAPH)
    if (error := error_of(folder / GRAPH)) > _MOST_ERROR:
        raise ModelError(
            f"The ONNX copy of {name} differs from the original by {error:.2%}. "
            "Serve it with `--runtime torch`."
        )
    quantized = folder / "quantized.onnx"
    # A model that cannot be quantized, or not well, is served as it is.
    with suppress(Exception):
        quantize(folder / GRAPH, quantized, samples)
        if error_of(quantized) <= _MOST_QUANTIZED_ERROR:
            quantized.replace(folder / GRAPH)
    if quantized.exists():
        for file in folder.glob("quantized.*"):
            file.unlink()
    tokenizer.save(str(folder / TOKENIZER))
    (folder / CARD).write_text(json.dumps(dataclasses.asdict(card), indent=2))


def _trace(model: Any, sample: list[int], graph: Path) -> None:
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _WholeModel(model).eval(),
            (torch.tensor([sample]),),
            str(graph),
            input_names=["input_ids"],
            output_names=["vector"],
            dynamic_axes={"input_ids": {1: "tokens"}},
            opset_version=17,
            dynamo=False,
        )


def _error(original: Vectors, copy: Vectors) -> float:
    """Models differ widely in how far apart they put texts, so a bare cosine would not do."""
    return float((1 - (original * copy).sum(axis=1).mean()) / (1 - (original @ original.T).mean()))


if __name__ == "__main__":
    try:
        export(sys.argv[1], Path(sys.argv[2]))
    except ModelError as error:
        # The parent reads the cause here; standard error carries the download's progress.
        print(error)
        sys.exit(1)
