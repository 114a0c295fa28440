"""Keeps vectors between runs, since embedding takes most of an evaluation's time."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from longrecall_embeddings import Encoder, Vectors


class CachingEncoder(Encoder):
    """Remembers passages' vectors by a hash of their text, in `folder` if there is one."""

    def __init__(self, encoder: Encoder, folder: Path | None) -> None:
        vars(self).update(vars(encoder))
        self._file = folder and folder / f"{encoder.card.fingerprint}.npz"
        self._known: dict[str, Vectors] = {}
        if self._file and self._file.exists():
            with np.load(self._file) as kept:
                self._known = dict(zip(kept["keys"].tolist(), kept["vectors"], strict=True))
        self._saved = len(self._known)

    def encode_passages(self, texts: Sequence[str]) -> Vectors:
        keys = [hashlib.blake2b(text.encode(), digest_size=12).hexdigest() for text in texts]
        if new := {k: text for k, text in zip(keys, texts, strict=True) if k not in self._known}:
            self._known.update(zip(new, super().encode_passages(list(new.values())), strict=True))
        return np.array([self._known[key] for key in keys])

    def save(self) -> None:
        if self._file and len(known := dict(self._known)) > self._saved:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            unfinished = self._file.with_suffix(f".{os.getpid()}.npz")
            np.savez(unfinished, keys=list(known), vectors=list(known.values()))
            unfinished.replace(self._file)
            self._saved = len(known)
