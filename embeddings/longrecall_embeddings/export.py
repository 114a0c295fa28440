"""Converts a model to ONNX: `python -m longrecall_embeddings.export NAME FOLDER`.

It runs in a child process, because importing torch costs seconds and most of the memory.
"""

import dataclasses
import json
import sys
import warnings
from pathlib import Path
from typing import Any

import torch

from longrecall_embeddings.encoder import Encoder, ModelError
from longrecall_embeddings.loading import CARD, GRAPH, TOKENIZER
from longrecall_embeddings.onnx_runtime import OnnxRuntime
from longrecall_embeddings.torch_runtime import TorchRuntime, describe, load_model, tokenizer_of

_PROBES = ["Yes.", "Où est la gare? 我下周三去成都。", "Invoice QX-7731 was paid on Friday. " * 80]
_LEAST_AGREEMENT = 0.9995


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
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _WholeModel(model).eval(),
            (torch.tensor([tokenizer.encode(_PROBES[1]).ids]),),
            str(folder / GRAPH),
            input_names=["input_ids"],
            output_names=["vector"],
            dynamic_axes={"input_ids": {1: "tokens"}},
            opset_version=17,
            dynamo=False,
        )
    original = Encoder(card, tokenizer, TorchRuntime(model)).encode_passages(_PROBES)
    converted = Encoder(card, tokenizer, OnnxRuntime(folder / GRAPH, tokenizer))
    agreement = (original * converted.encode_passages(_PROBES)).sum(axis=1).min()
    if agreement < _LEAST_AGREEMENT:
        raise ModelError(
            f"The ONNX copy of {name} differs from the original (cosine {agreement:.4f}). "
            "Serve it with `--runtime torch`."
        )
    tokenizer.save(str(folder / TOKENIZER))
    (folder / CARD).write_text(json.dumps(dataclasses.asdict(card), indent=2))


if __name__ == "__main__":
    try:
        export(sys.argv[1], Path(sys.argv[2]))
    except ModelError as error:
        # The parent reads the cause here; standard error carries the download's progress.
        print(error)
        sys.exit(1)
