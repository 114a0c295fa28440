"""Serves a converted model on the CPU, without importing torch."""

import os
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

# Read when the library loads. Importing this package imports this module before any other user.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from longrecall_embeddings.cores import usable_cores
from longrecall_embeddings.encoder import Task, Vectors

_MAX_QUERY_THREADS = 4
_BUSY_SECONDS = 0.2


class OnnxRuntime:
    """Cores do most with a text each, but a query that is alone is done sooner on several."""

    batch_size = 1

    def __init__(self, graphs: Mapping[Task, Path], tokenizers: Mapping[Task, Tokenizer]) -> None:
        sessions = {graph: open_session(graph, 1) for graph in set(graphs.values())}
        self._narrow = {task: sessions[graph] for task, graph in graphs.items()}
        self._wide = open_session(graphs["query"], min(usable_cores(), _MAX_QUERY_THREADS))
        self._tokenizers = tokenizers
        self._running: set[int] = set()
        self._busy_until = 0.0

    def __call__(self, texts: Sequence[str], task: Task, prefix: str) -> Vectors:
        if self._running:
            self._busy_until = time.monotonic() + _BUSY_SECONDS
        lone_query = task == "query" and time.monotonic() > self._busy_until
        session = self._wide if lone_query else self._narrow[task]
        self._running.add(threading.get_ident())
        try:
            return embed(session, self._tokenizers[task], [prefix + text for text in texts])
        finally:
            self._running.remove(threading.get_ident())


def embed(session: Any, tokenizer: Tokenizer, texts: Sequence[str]) -> Vectors:
    inputs = (np.array([tokenizer.encode(text).ids], dtype=np.int64) for text in texts)
    return np.concatenate([session.run(None, {"input_ids": ids})[0] for ids in inputs])


def open_session(graph: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # While another program has a core, two threads share one, and each waits out the other's spin.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "30")
    # A pattern is kept for each length of text, and the fused kernel is slower than its parts.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(
        graph, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )
