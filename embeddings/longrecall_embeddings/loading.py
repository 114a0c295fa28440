"""Picks a runtime for a model, and keeps converted models in the user's cache folder."""

import hashlib
import importlib.metadata
import json
import logging
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Literal

from filelock import FileLock
from platformdirs import user_cache_path
from tokenizers import Tokenizer

from longrecall_embeddings.encoder import TASKS, Encoder, ModelCard, ModelError
from longrecall_embeddings.onnx_runtime import OnnxRuntime

# A converted model has its card, and a folder for each task with a tokenizer and a graph.
# The query folder has no graph if queries take the same path through the model as documents.
CARD, GRAPH, TOKENIZER = "card.json", "model.onnx", "tokenizer.json"
_EXPORT_FORMAT = 4

logger = logging.getLogger(__name__)


def load_encoder(model: str, runtime: Literal["auto", "onnx", "torch"] = "auto") -> Encoder:
    """`model` is a name on huggingface.co or a folder. "auto" is torch on a GPU, else ONNX."""
    name = _full_name(model)
    if runtime == "torch" or (runtime == "auto" and _has_gpu()):
        from longrecall_embeddings import torch_runtime

        loaded = torch_runtime.load_model(name)
        card = torch_runtime.describe(name, loaded)
        tokenizer = torch_runtime.tokenizer_of(loaded, "document")
        return Encoder(card, tokenizer, torch_runtime.TorchRuntime(loaded))
    return load_converted(_converted(name))


def load_converted(folder: Path) -> Encoder:
    card = ModelCard(**json.loads((folder / CARD).read_bytes()))
    tokenizers = {task: Tokenizer.from_file(str(folder / task / TOKENIZER)) for task in TASKS}
    query, document = folder / "query" / GRAPH, folder / "document" / GRAPH
    runtime = OnnxRuntime(
        {"query": query if query.exists() else document, "document": document}, tokenizers
    )
    return Encoder(card, tokenizers["document"], runtime)


def _full_name(model: str) -> str:
    if Path(model).is_dir():
        return str(Path(model).resolve())
    return model if "/" in model else f"sentence-transformers/{model}"


def _has_gpu() -> bool:
    return bool(shutil.which("nvidia-smi")) and "+cpu" not in importlib.metadata.version("torch")


def _converted(name: str) -> Path:
    folder = user_cache_path("longrecall") / "models" / _cache_key(name)
    # The card is written last, so it marks a finished conversion.
    if not (folder / CARD).exists():
        with FileLock(f"{folder}.lock"):
            if not (folder / CARD).exists():
                _convert(name, folder)
    return folder


def _cache_key(name: str) -> str:
    """A model in a folder is converted again when its files change."""
    files = sorted(path for path in Path(name).rglob("*") if path.is_file())
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    digest = hashlib.sha256(repr((_EXPORT_FORMAT, name, stamps)).encode()).hexdigest()
    return f"{Path(name).name}-{digest[:12]}"


def _convert(name: str, folder: Path) -> None:
    logger.info("Fetching %s and converting it to ONNX. This happens once.", name)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    command = [sys.executable, "-P", "-m", "longrecall_embeddings.export", name, str(folder)]
    child = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if child.returncode:
        shutil.rmtree(folder)
        raise ModelError(
            child.stdout.strip() or f"Cannot convert {name} to ONNX. Try `--runtime torch`."
        )
    for line in child.stdout.splitlines():
        logger.warning("%s", line)
    logger.info("Converted, checked against the original, and kept in %s", folder)
