"""A peer in a process of its own: `python peer.py recipe|mem0 FOLDER`.

It reads `[method, argument]` lines and answers each with the milliseconds that the call took.
"""

import itertools
import json
import os
import sys
import time

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class Recipe:
    """sentence-transformers and qdrant-client's local mode, as their tutorials have it."""

    def __init__(self, folder):
        from qdrant_client import QdrantClient, models
        from sentence_transformers import SentenceTransformer

        self.models, self.ids = models, itertools.count()
        self.model = SentenceTransformer(MODEL, device="cpu")
        self.client = QdrantClient(path=folder)
        self.client.create_collection("chat", models.VectorParams(size=384, distance="Cosine"))

    def add(self, messages):
        vectors = self.model.encode([message["content"] for message in messages])
        points = [
            self.models.PointStruct(
                id=next(self.ids), vector=vector, payload=message | {"user": "u"}
            )
            for message, vector in zip(messages, vectors.tolist(), strict=True)
        ]
        self.client.upsert("chat", points)

    def search(self, query):
        own = self.models.FieldCondition(key="user", match=self.models.MatchValue(value="u"))
        found = self.client.query_points(
            "chat", self.model.encode(query), query_filter=self.models.Filter(must=[own]), limit=10
        )
        assert found.points


class Mem0:
    def __init__(self, folder):
        os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": folder}
        from mem0 import Memory

        store = {"path": f"{folder}/qdrant", "on_disk": True, "embedding_model_dims": 384}
        self.memory = Memory.from_config(
            {
                "embedder": {"provider": "huggingface", "config": {"model": MODEL}},
                "vector_store": {"provider": "qdrant", "config": store},
                # It insists on one, but with infer=False never calls it.
                "llm": {"provider": "openai", "config": {"api_key": "unused"}},
                "history_db_path": f"{folder}/history.db",
            }
        )

    def add(self, messages):
        turns = [{"role": each["role"], "content": each["content"]} for each in messages]
        self.memory.add(turns, user_id="u", infer=False)

    def search(self, query):
        self.memory.search(query, filters={"user_id": "u"}, top_k=10)


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    peer = {"recipe": Recipe, "mem0": Mem0}[sys.argv[1]](sys.argv[2])
    for line in sys.stdin:
        method, argument = json.loads(line)
        began = time.perf_counter()
        getattr(peer, method)(argument)
        print((time.perf_counter() - began) * 1000, file=answers, flush=True)
