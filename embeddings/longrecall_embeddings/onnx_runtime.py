"""Serves a converted model on the CPU, without importing torch."""

import os
from collections.abc import Sequence
from pathlib import Path

# Read when the library loads. Importing this package imports this module before any other user.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from longrecall_embeddings.encoder import Vectors


class OnnxRuntime:
    batch_size = 1

    def __init__(self, graph: Path, tokenizer: Tokenizer) -> None:
        options = onnxruntime.SessionOptions()
        # Texts are short, so cores do more for several texts at once than together on one.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._tokenizer = tokenizer

    def __call__(self, texts: Sequence[str]) -> Vectors:
        return np.concatenate([self._run(text) for text in texts])

    def _run(self, text: str) -> Vectors:
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        vectors: Vectors = self._session.run(None, {"input_ids": ids})[0]
        return vectors
