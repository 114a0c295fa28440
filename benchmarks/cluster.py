"""Breaks the busy cluster of `deploy/up -f cluster.yaml`: `python -m benchmarks.cluster 30`.

Each fault lasts that many seconds, and the load as long again. Clients send a call again
until it is acknowledged.
"""

import itertools
import json
import random
import subprocess
import sys
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx

COMPOSE = ("compose", "-f", str(Path(__file__).parents[1] / "deploy/cluster.yaml"))
NETWORK = "longrecall-cluster_stores"
NODES = ("qdrant-1", "qdrant-2", "qdrant-3")
PATIENCE_SECONDS = 300
# Qdrant can be reached only from inside.
ASK_QDRANT = """import httpx, os, sys
key = {"api-key": os.environ["LONGRECALL_QDRANT_API_KEY"]}
print(httpx.get("http://qdrant:6333" + sys.argv[1], headers=key, timeout=60).text)"""


def docker(*arguments):
    return subprocess.check_output(["docker", *arguments], text=True).strip()


def qdrant(path):
    answer = docker(*COMPOSE, "exec", "-T", "longrecall", "python", "-c", ASK_QDRANT, path)
    return json.loads(answer)["result"]


def container(service):
    return docker(*COMPOSE, "ps", "-q", service).split()[0]


def patiently(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(5)
    return met


def is_whole():
    if set(docker(*COMPOSE, "ps", "--all", "--format", "{{.Health}}").split()) != {"healthy"}:
        return False
    shards = qdrant("/collections/longrecall/cluster")
    copies = shards["local_shards"] + shards["remote_shards"]
    return {copy["state"] for copy in copies} == {"Active"}


def files_holding(user):
    search = f"grep -rlsF {user} storage || true"
    return [
        file
        for node in NODES
        for file in docker(*COMPOSE, "exec", "-T", node, "sh", "-c", search).split()
    ]


@contextmanager
def broken(service, how):
    id = container(service)
    harm, cure = {
        "killed": (["kill"], ["start"]),
        "frozen": (["pause"], ["unpause"]),
        "cut off": (
            ["network", "disconnect", NETWORK],
            ["network", "connect", "--alias", service, "--alias", "qdrant", NETWORK],
        ),
    }[how]
    docker(*harm, id)
    try:
        yield
    finally:
        docker(*cure, id)


class Client:
    """Writes, deletes and searches as one user, and knows what must be stored."""

    def __init__(self, http, seed):
        self.http, self.path = http, f"/v1/users/{uuid.uuid4().hex}"
        self.chance, self.numbers = random.Random(seed), itertools.count()
        self.stored, self.faults = [], []
        self.counts, self.longest_wait = Counter(), 0.0

    def call(self, method, path, **body):
        start = time.monotonic()
        while time.monotonic() < start + PATIENCE_SECONDS:
            try:
                answer = self.http.request(method, self.path + path, json=body or None)
            except httpx.TransportError as error:
                self.counts[type(error).__name__] += 1
            else:
                if answer.status_code not in (502, 503, 504):
                    self.longest_wait = max(self.longest_wait, time.monotonic() - start)
                    return answer.raise_for_status()
                self.counts[f"status {answer.status_code}"] += 1
            time.sleep(0.5)
        raise TimeoutError(f"{method} {path}")

    def work(self, done):
        while not done.wait(0.1):
            self.chance.choices([self.add, self.delete, self.search], [4, 1, 4])[0]()

    def add(self):
        ids = [f"x{next(self.numbers)}x" for _ in range(self.chance.choice([1, 1, 5]))]
        batch = [{"id": id, "role": "user", "content": f"Parcel {id} left."} for id in ids]
        self.call("POST", f"/sessions/{ids[0]}/messages", messages=batch)
        self.stored += ids
        self.counts["messages"] += len(ids)

    def delete(self):
        if self.stored:
            id = self.stored.pop(self.chance.randrange(len(self.stored)))
            self.call("DELETE", f"/messages/{id}")
            self.counts["deletes"] += 1

    def search(self, ids=None):
        ids = ids or self.stored[-3:] or ["none"]
        hits = self.call("POST", "/search", query=" ".join(ids), top_k=20).json()["hits"]
        found = {hit["id"] for hit in hits}
        self.counts["searches"] += 1
        self.faults += [f"not found: {id}" for id in ids if id in self.stored and id not in found]
        self.faults += [f"found, though deleted: {id}" for id in found - set(self.stored)]

    def check(self):
        exported = Counter(
            json.loads(line)["id"] for line in self.call("GET", "/export").iter_lines()
        )
        self.faults += [f"lost: {id}" for id in Counter(self.stored) - exported]
        self.faults += [f"doubled or brought back: {id}" for id in exported - Counter(self.stored)]
        for start in range(0, len(self.stored), 5):
            self.search(self.stored[start : start + 5])


def under_load(http, fault, seconds):
    clients, done = [Client(http, seed) for seed in range(3)], threading.Event()
    with ThreadPoolExecutor() as threads:
        working = [threads.submit(client.work, done) for client in clients]
        try:
            time.sleep(5)
            with fault:
                time.sleep(seconds)
            time.sleep(seconds)
        finally:
            done.set()
        for each in working:
            each.result()
        assert patiently(is_whole), "the cluster did not recover"
        list(threads.map(Client.check, clients))
    return {
        **sum((client.counts for client in clients), Counter()),
        "longest wait, s": round(max(client.longest_wait for client in clients), 1),
        "faults": [fault for client in clients for fault in client.faults],
    }


def erasing(http):
    client = Client(http, 0)
    for _ in range(10):
        client.add()
    user = client.path.rpartition("/")[2]
    before = len(files_holding(user))
    client.call("DELETE", "")
    patiently(lambda: not files_holding(user))
    return {"Qdrant's files that held the id": before, "faults": files_holding(user)}


def run(seconds):
    # The node with the highest id leads each shard that it holds, and the lowest leads none.
    peers = sorted(qdrant("/cluster")["peers"].items(), key=lambda peer: int(peer[0]))
    follower, middle, leader = (httpx.URL(peer["uri"]).host for _, peer in peers)
    faults = {
        "a node is killed": broken(follower, "killed"),
        "the leader of most shards is killed": broken(leader, "killed"),
        "a replica is killed": broken("longrecall", "killed"),
        "a node is cut off": broken(middle, "cut off"),
        "a node is frozen": broken(leader, "frozen"),
    }
    key = docker(*COMPOSE, "exec", "-T", "longrecall", "printenv", "LONGRECALL_API_KEY")
    headers = {"Authorization": f"Bearer {key}"}
    with httpx.Client(base_url="http://127.0.0.1:8765", headers=headers, timeout=120) as http:
        for name, fault in faults.items():
            yield {"when": name, **under_load(http, fault, seconds)}
        yield {"when": "a user is erased", **erasing(http)}


if __name__ == "__main__":
    failed = False
    for figures in run(int(sys.argv[1]) if sys.argv[1:] else 30):
        print(json.dumps(figures), flush=True)
        failed |= bool(figures["faults"])
    sys.exit(failed)
