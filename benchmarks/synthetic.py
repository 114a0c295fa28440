"""Fills a data folder through the real writer, with random vectors in place of the model's."""

import copy
import time

import numpy as np

from benchmarks.history import by_session
from longrecall.memory import Memory
from longrecall.memory.open import Stores, open_stores
from longrecall.settings import Settings


def fill(data, history, sizes):
    """`sizes` is each user's number of messages. A folder that exists is used as it is."""
    if data.exists():
        return
    settings, chance = Settings(data=data.with_suffix(".filling")), np.random.default_rng(0)
    with open_stores(settings) as stores:

        def random_vectors(texts):
            vectors = chance.standard_normal(
                (len(texts), stores.encoder.card.dimension), np.float32
            )
            return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

        encoder = copy.copy(stores.encoder)
        with Memory(settings, Stores(stores.log, stores.index, encoder)) as memory:
            encoder.batch_size, encoder.encode_passages = 500, random_vectors
            for user, size in sizes.items():
                for session, batch in by_session(history.like_these(size)):
                    memory.add(user, session, batch)
            while memory.status().pending:
                time.sleep(0.2)
    settings.data.rename(data)
