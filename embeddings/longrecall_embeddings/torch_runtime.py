"""Loads a model with sentence-transformers, and serves it that way on a GPU."""

import hashlib
import os
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# The hub client reads this when it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer

from longrecall_embeddings.cores import usable_cores
from longrecall_embeddings.encoder import ModelCard, ModelError, Vectors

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

    def __call__(self, texts: Sequence[str], *, urgent: bool) -> Vectors:
        with self._running:
            vectors = self._model.encode(list(texts), prompt="", show_progress_bar=False)
        return np.asarray(vectors, dtype=np.float32)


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
    fingerprint = hashlib.sha256(f"{query}\n{passage}".encode())
    for weights in model.parameters():
        fingerprint.update(weights.detach().float().cpu().contiguous().numpy())
    return ModelCard(
        name=name,
        fingerprint=fingerprint.hexdigest()[:16],
        dimension=model.get_embedding_dimension(),
        window=model.max_seq_length,
        query_prefix=query,
        passage_prefix=passage,
    )


def tokenizer_of(model: SentenceTransformer) -> Tokenizer:
    tokenizer = Tokenizer.from_str(model.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(model.max_seq_length)
    return tokenizer


def _prefixes(name: str, prompts: dict[str, str]) -> tuple[str, str]:
    stated = prompts.get("query") or "", prompts.get("document") or prompts.get("passage") or ""
    if not any(stated):
        for family, prefixes in _UNSTATED_PREFIXES.items():
            if re.search(family, Path(name).name.lower()):
                return prefixes
    return stated
