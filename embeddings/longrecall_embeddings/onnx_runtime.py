"""Serves a converted model on the CPU, without importing torch."""

import os
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# Read when the library loads. Importing this package imports this module before any other user.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from longrecall_embeddings.cores import usable_cores
from longrecall_embeddings.encoder import Vectors

_MOST_THREADS_A_TEXT = 4
_BUSY_SECONDS = 0.2


class OnnxRuntime:
    """Cores do most with a text each, but a query that is alone is done sooner on several."""

    batch_size = 1

    def __init__(self, graph: Path, tokenizer: Tokenizer) -> None:
        self._narrow = _session(graph, 1)
        self._wide = _session(graph, min(usable_cores(), _MOST_THREADS_A_TEXT))
        self._tokenizer = tokenizer
        self._running: set[int] = set()
        self._busy_until = 0.0

    def __call__(self, texts: Sequence[str], *, urgent: bool) -> Vectors:
        if self._running:
            self._busy_until = time.monotonic() + _BUSY_SECONDS
        session = self._wide if urgent and time.monotonic() > self._busy_until else self._narrow
        self._running.add(threading.get_ident())
        try:
            return np.concatenate([self._run(session, text) for text in texts])
        finally:
            self._running.remove(threading.get_ident())

    def _run(self, session: Any, text: str) -> Vectors:
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        vectors: Vectors = session.run(None, {"input_ids": ids})[0]
        return vectors


def _session(graph: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # A pattern is kept for each length of text, and the fused kernel is slower than its parts.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(
        graph, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )
