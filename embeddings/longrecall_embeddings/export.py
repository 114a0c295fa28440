"""Converts a model to ONNX: `python -m longrecall_embeddings.export NAME FOLDER`.

It runs in a child process, because importing torch costs seconds and most of the memory.
"""

import dataclasses
import json
import shutil
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from longrecall_embeddings.cores import usable_cores
from longrecall_embeddings.encoder import TASKS, ModelCard, ModelError, Task, Vectors, normalize
from longrecall_embeddings.loading import CARD, GRAPH, TOKENIZER
from longrecall_embeddings.onnx_runtime import embed, open_session
from longrecall_embeddings.quantizing import quantize
from longrecall_embeddings.torch_runtime import (
    describe,
    encode,
    is_asymmetric,
    load_model,
    tokenizer_of,
)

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
# These are too long to embed quickly, or too odd to measure an error by.
_TOKEN_CHECKS = ["", "  Two\tLINES,\nspaced out \n", "One more word. " * 10_000]
# A copy's error, as a share of the usual distance between unrelated texts.
_MAX_ERROR, _MAX_QUANTIZED_ERROR = 0.0005, 0.02


class _WholeModel(torch.nn.Module):  # type: ignore[misc]
    """Pooling and truncation included. It takes one text at a time, so nothing is padded."""

    def __init__(self, model: Any, task: Task, features: dict[str, Any]) -> None:
        super().__init__()
        self.model, self.task = model, task
        # What is left is the same for every text: the route, the prompt's length and the like.
        per_token = {"input_ids", "attention_mask", "token_type_ids"}
        self.constants = {key: value for key, value in features.items() if key not in per_token}

    def forward(self, input_ids: Any) -> Any:
        # Static embeddings take a batch as one row of tokens, with each text's offset.
        ids = input_ids[0] if "offsets" in self.constants else input_ids
        features = {**self.constants, "input_ids": ids, "attention_mask": torch.ones_like(ids)}
        vectors = self.model(features, task=self.task)["sentence_embedding"]
        return vectors[:, : self.model.truncate_dim]


def export(name: str, folder: Path) -> None:
    model = load_model(name, device="cpu", model_kwargs={"attn_implementation": "eager"}).float()
    card = describe(name, model)
    tokenizers = {task: tokenizer_of(model, task) for task in TASKS}
    groups: list[Sequence[Task]] = [[task] for task in TASKS] if is_asymmetric(model) else [TASKS]
    try:
        for task in TASKS:
            _check_tokens(model, task, card.prefix(task), tokenizers[task])
        for tasks in groups:
            _export_graph(model, card, {task: tokenizers[task] for task in tasks}, folder)
    except Exception as error:
        # Torch, ONNX and ONNX Runtime have no narrower class of error in common.
        cause = error if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
        raise ModelError(
            f"Cannot convert {name} to ONNX. {cause}\nServe it with `--runtime torch`."
        ) from error
    for task in TASKS:
        (folder / task).mkdir(exist_ok=True)
        tokenizers[task].save(str(folder / task / TOKENIZER))
    (folder / CARD).write_text(json.dumps(dataclasses.asdict(card), indent=2))


def _check_tokens(model: Any, task: Task, prefix: str, tokenizer: Tokenizer) -> None:
    for text in _CHECKS + _TOKEN_CHECKS:
        original = model.preprocess([text], prompt=prefix, task=task)["input_ids"]
        if original.flatten().tolist() != tokenizer.encode(prefix + text).ids:
            raise ModelError(
                f"It does more to a {task} than tokenize it, as with a chat template, "
                "query expansion or processing_kwargs."
            )


def _export_graph(
    model: Any, card: ModelCard, tokenizers: dict[Task, Tokenizer], folder: Path
) -> None:
    """Makes one graph for all the tasks in `tokenizers`, in the folder of the last."""
    *_, task = tokenizers
    originals = {
        each: normalize(encode(model, _CHECKS, each, card.prefix(each))) for each in tokenizers
    }

    def error_of(graph: Path) -> float:
        session, errors = open_session(graph, usable_cores()), []
        for each, original in originals.items():
            copy = embed(session, tokenizers[each], [card.prefix(each) + text for text in _CHECKS])
            errors.append(_error(original, normalize(copy)))
        return float(np.max(errors))

    # A graph's weights can be in files beside it, so each copy has a folder.
    full, quantized = folder / "full", folder / "quantized"
    full.mkdir()
    quantized.mkdir()
    _trace(model, task, card.prefix(task), full / GRAPH)
    # The comparison is written so that NaN fails it.
    if not (error := error_of(full / GRAPH)) <= _MAX_ERROR:
        raise ModelError(f"The copy differs from the original by {error:.2%}.")
    quantize(full / GRAPH, quantized / GRAPH, [tokenizers[task].encode(s).ids for s in _SAMPLES])
    if (error := error_of(quantized / GRAPH)) <= _MAX_QUANTIZED_ERROR:
        kept, dropped = quantized, full
    else:
        print(f"8-bit weights move the vectors by {error:.1%}, so the slower 32-bit ones are kept.")
        kept, dropped = full, quantized
    kept.rename(folder / task)
    shutil.rmtree(dropped)


def _trace(model: Any, task: Task, prefix: str, graph: Path) -> None:
    features = model.preprocess([_SAMPLES[1]], prompt=prefix, task=task)
    # The tracer warns that it is deprecated, and of each branch that might not hold for other
    # texts. The copy is checked on other texts instead.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _WholeModel(model, task, features).eval(),
            (features["input_ids"].reshape(1, -1),),
            str(graph),
            input_names=["input_ids"],
            output_names=["vector"],
            dynamic_axes={"input_ids": {1: "tokens"}},
            opset_version=17,
            dynamo=False,
        )


def _error(original: Vectors, copy: Vectors) -> float:
    """Models differ widely in how far apart they put texts, so a bare cosine would not do."""
    # This is one less the cosine, but it also holds for the zero vector of a text with no tokens.
    distance = np.square(original - copy).sum(axis=1).mean() / 2
    return float(distance / (1 - (original @ original.T).mean()))


if __name__ == "__main__":
    try:
        export(sys.argv[1], Path(sys.argv[2]))
    except ModelError as error:
        # The parent reads the cause here; standard error carries the download's progress.
        print(error)
        sys.exit(1)
