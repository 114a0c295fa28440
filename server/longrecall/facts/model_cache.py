"""Fits the fact classifiers once for each embedding model, and keeps them in the user's cache."""

from contextlib import suppress
from functools import lru_cache

from platformdirs import user_cache_path

from longrecall.facts.model import VERSION, FactModel
from longrecall_embeddings import Encoder


@lru_cache(maxsize=2)
def fact_model_for(encoder: Encoder) -> FactModel:
    path = user_cache_path("longrecall") / "facts" / f"{encoder.card.fingerprint}-{VERSION}.npy"
    with suppress(OSError, ValueError):
        return FactModel.from_bytes(path.read_bytes())
    model = FactModel.fit(encoder)
    # Without a cache that can be written, it only takes a few seconds more at each start.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(model.to_bytes())
    return model
