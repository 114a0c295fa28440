"""Loads a model with sentence-transformers, and serves it that way on a GPU."""

import hashlib
import os
import re
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# The hub client reads this when it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import (
    Pooling,
    Router,
    StaticEmbedding,
    Transformer,
)
from tokenizers import Tokenizer

from longrecall_embeddings.cores import usable_cores
from longrecall_embeddings.encoder import TASKS, ModelCard, ModelError, Task, Vectors

# These families were trained with prefixes that their configuration files do not state.
_UNSTATED_PREFIXES = {
    r"(^|-)e5-(small|base|large)(?!.*instruct)": ("query: ", "passage: "),
    r"^bge-(small|base|large)-en": (
        "Represent this sentence for searching relevant passages: ",
        "",
    ),
}


class TorchRuntime:
    def __init__(self, model: SentenceTransformer) -> None:
        self.batch_size = 1 if model.device.type == "cpu" else 128
        self._model = model
        # Its tokenizer is not safe in threads, and one call already uses the whole device.
        self._running = threading.Lock()

    def __call__(self, texts: Sequence[str], task: Task, prefix: str) -> Vectors:
        with self._running:
            return encode(self._model, texts, task, prefix)


def encode(model: SentenceTransformer, texts: Sequence[str], task: Task, prefix: str) -> Vectors:
    method = model.encode_query if task == "query" else model.encode_document
    return np.asarray(method(list(texts), prompt=prefix, show_progress_bar=False), np.float32)


def load_model(name: str, **options: Any) -> SentenceTransformer:
    """From the disk if it is there, so that a cached model needs no network."""
    # Torch sizes its pool by the host's cores, whatever the CPU quota.
    torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    try:
        try:
            return SentenceTransformer(name, local_files_only=True, **options)
        except (OSError, ValueError):
            return SentenceTransformer(name, **options)
    except (OSError, ValueError) as error:
        raise ModelError(
            f"Cannot load the model {name!r}: {error} Give the name of a sentence-transformers "
            "model on huggingface.co, or a folder that holds one."
        ) from error


def describe(name: str, model: SentenceTransformer) -> ModelCard:
    query, passage = _prefixes(name, model.prompts)
    dimension = _dimension(name, model)
    fingerprint = hashlib.sha256(f"{query}\n{passage}".encode())
    for weights in model.parameters():
        fingerprint.update(weights.detach().float().cpu().contiguous().numpy())
    # Logs record the fingerprint, so a model that has none of these must have nothing added.
    for setting, value in _settings(model, prefixed=bool(query or passage)).items():
        if value:
            fingerprint.update(f"\n{setting}={value}".encode())
    truncation = tokenizer_of(model, "document").truncation
    return ModelCard(
        name=name,
        fingerprint=fingerprint.hexdigest()[:16],
        dimension=dimension,
        window=truncation["max_length"] if truncation else sys.maxsize,
        query_prefix=query,
        passage_prefix=passage,
    )


def tokenizer_of(model: SentenceTransformer, task: Task) -> Tokenizer:
    """A copy that needs no torch, set up as the model's input module would call it."""
    module = _input_module(model, task)
    if isinstance(module, StaticEmbedding):
        tokenizer = Tokenizer.from_str(module.tokenizer.to_str())
        # Static embeddings are averaged without the special tokens that this step adds.
        tokenizer.post_processor = None
        return tokenizer
    if not (isinstance(module, Transformer) and module.tokenizer and module.tokenizer.is_fast):
        raise ModelError(
            f"This model reads text with a {type(module).__name__} module that has no fast "
            "tokenizer. Choose a model that has a tokenizer.json."
        )
    window = (
        module.processing_kwargs.get("text", {}).get("max_length")
        or (module.query_length if task == "query" else module.document_length)
        or module.max_seq_length
    )
    tokenizer = Tokenizer.from_str(module.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    # A model with no limit states 10**30, which the tokenizer cannot hold.
    tokenizer.enable_truncation(
        min(window, sys.maxsize), direction=module.tokenizer.truncation_side
    )
    return tokenizer


def is_asymmetric(model: SentenceTransformer) -> bool:
    """Whether the same tokens can give one vector as a query and another as a document."""
    return bool(_modules(model, Router)) or _excludes_prompt(model)


def _dimension(name: str, model: SentenceTransformer) -> int:
    """It is measured, because a Router states that of its first route only."""
    try:
        query, document = (encode(model, ["Hello."], task, "").shape[1] for task in TASKS)
    except (KeyError, RuntimeError, ValueError) as error:
        raise ModelError(
            f"{name} cannot embed both queries and documents: {error!r}. Choose another model."
        ) from error
    if query != document:
        raise ModelError(
            f"{name} gives queries {query} dimensions and documents {document}, so they cannot "
            "be compared. Choose another model."
        )
    return int(document)


def _settings(model: SentenceTransformer, *, prefixed: bool) -> dict[str, object]:
    """These change the vectors though the weights and prefixes stay the same."""
    transformers = _modules(model, Transformer)
    return {
        "routes": [_route(router, task) for router in _modules(model, Router) for task in TASKS],
        "excludes_prompt": prefixed and _excludes_prompt(model),
        "chat_prompt": prefixed and any("message" in each.modality_config for each in transformers),
        "truncate_dim": model.truncate_dim,
        "query_length": [each.query_length for each in transformers if each.query_length],
        "document_length": [each.document_length for each in transformers if each.document_length],
        "query_expansion": any(each.query_expansion for each in transformers),
    }


def _input_module(model: SentenceTransformer, task: Task) -> Any:
    module = model[0]
    while isinstance(module, Router):
        module = module.sub_modules[_route(module, task)][0]
    return module


def _route(router: Router, task: Task) -> str:
    # The library has no public way to ask this, and its rules have six cases.
    return str(router._resolve_route(task=task, modality="text"))


def _excludes_prompt(model: SentenceTransformer) -> bool:
    return any(not pooling.include_prompt for pooling in _modules(model, Pooling))


def _modules(model: SentenceTransformer, kind: type) -> list[Any]:
    return [module for module in model.modules() if isinstance(module, kind)]


def _prefixes(name: str, prompts: dict[str, str]) -> tuple[str, str]:
    # The library documents "passage" as a name for the second, but its own empty "document"
    # prompt hides it.
    stated = prompts.get("query") or "", prompts.get("document") or prompts.get("passage") or ""
    if not any(stated):
        for family, prefixes in _UNSTATED_PREFIXES.items():
            if re.search(family, Path(name).name.lower()):
                return prefixes
    return stated
