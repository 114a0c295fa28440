"""Kills a busy server at random moments, and checks it: `python -m benchmarks.kills 100`."""

import itertools
import json
import random
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from tests.made_up import files_holding
from tests.serving import eventually, server_process

USERS = ("ana", "ben", "cleo")


class Ledger:
    """What one client knows of its user. A call that got no answer may have gone either way."""

    def __init__(self, user, seed):
        self.user, self.path = user, f"/v1/users/{user}"
        self.chance = random.Random(f"{user}{seed}")
        self.numbers = itertools.count()
        self.stored = {}  # id: session
        self.deleted = set()
        self.unanswered = {}
        self.added = self.deletes = 0

    def work(self, server, killed):
        with httpx.Client(base_url=server.url, headers=server.http.headers, timeout=60) as http:
            try:
                while True:
                    self.chance.choices([self.add, self.delete, self.recall], [5, 2, 3])[0](http)
            except httpx.TransportError:
                assert killed.is_set()

    def add(self, http):
        session = f"s{self.chance.randrange(20)}"
        ids = [f"{self.user}x{next(self.numbers)}x" for _ in range(self.chance.choice([1, 1, 5]))]
        self.unanswered = dict.fromkeys(ids, session)
        batch = [{"id": id, "role": "user", "content": f"Parcel {id} left."} for id in ids]
        http.post(
            f"{self.path}/sessions/{session}/messages", json={"messages": batch}
        ).raise_for_status()
        self.added += len(ids)
        self.settle(present=True)

    def delete(self, http):
        if not self.stored:
            return
        id = self.chance.choice(list(self.stored))
        path, self.unanswered = f"/messages/{id}", {id: self.stored[id]}
        if (roll := self.chance.random()) < 0.01:
            path, self.unanswered = "", dict(self.stored)
        elif roll < 0.15:
            path = f"/sessions/{self.stored[id]}"
            self.unanswered = {each: s for each, s in self.stored.items() if s == self.stored[id]}
        assert http.delete(self.path + path).json() == {"deleted": len(self.unanswered)}
        self.deletes += 1
        self.settle(present=False)

    def recall(self, http):
        found = http.post(f"{self.path}/recall", json={"query": "parcel left"}).raise_for_status()
        assert {hit["id"] for hit in found.json()["recalled"]} <= self.stored.keys()

    def settle(self, present):
        for id, session in self.unanswered.items():
            if present:
                self.stored[id] = session
            elif self.stored.pop(id, None):
                self.deleted.add(id)
        self.unanswered = {}

    def faults(self, http):
        exported = [json.loads(line)["id"] for line in http.get(f"{self.path}/export").iter_lines()]
        kept = self.unanswered.keys() & exported
        if kept and kept != self.unanswered.keys():
            yield f"half a call: {kept}"
        self.settle(present=bool(kept))
        if len(exported) != len(set(exported)):
            yield "doubled"
        if lost := self.stored.keys() - exported:
            yield f"lost: {lost}"
        if back := exported - self.stored.keys():
            yield f"brought back: {back}"
        for id in list(self.stored)[-10:] + list(self.stored)[:3]:
            hits = http.post(f"{self.path}/search", json={"query": id}).json()["hits"]
            if id not in [hit["id"] for hit in hits]:
                yield f"not found: {id}"


def run(data, kills, seed=0):
    ledgers, chance, faults = [Ledger(user, seed) for user in USERS], random.Random(seed), []
    for _ in range(kills):
        with server_process(data) as server, ThreadPoolExecutor() as threads:
            faults += [fault for ledger in ledgers for fault in ledger.faults(server.http)]
            killed = threading.Event()
            clients = [threads.submit(ledger.work, server, killed) for ledger in ledgers]
            time.sleep(chance.uniform(0.05, 1.5))
            killed.set()
            server.process.kill()
            faults += [repr(error) for client in clients if (error := client.exception())]
    with server_process(data) as server:
        faults += [fault for ledger in ledgers for fault in ledger.faults(server.http)]
        eventually(lambda: server.http.get("/v1/status").json()["erasing"] == 0)
        deleted = sorted(id for ledger in ledgers for id in ledger.deleted)
        for id in chance.sample(deleted, min(len(deleted), 10 * kills)):
            faults += [f"{id} is still in {name}" for name in files_holding(data, id)]
    return {
        "kills": kills,
        "acknowledged messages": sum(ledger.added for ledger in ledgers),
        "acknowledged deletes": sum(ledger.deletes for ledger in ledgers),
        "faults": faults,
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        figures = run(Path(scratch) / "data", int(sys.argv[1]) if sys.argv[1:] else 100)
    print(json.dumps(figures, indent=2))
    sys.exit(bool(figures["faults"]))
