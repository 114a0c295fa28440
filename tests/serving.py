"""Real servers on loopback ports: in a thread, or as the process that users run."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from longrecall.api.server import listen, server_for, url_of
from longrecall.api.service import Service
from longrecall.folder import DataFolder

COMMAND = [sys.executable, "-m", "longrecall"]


@dataclass
class Server:
    url: str
    key: str
    process: subprocess.Popen | None = None
    output: Path | None = None
    http: httpx.Client = field(init=False)

    def __post_init__(self):
        headers = {"Authorization": f"Bearer {self.key}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120)


def eventually(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value


@contextmanager
def serving(memory):
    opening = Future()
    opening.set_result(memory)
    service, listener = Service(memory.settings, opening), listen("127.0.0.1", 0)
    uvicorn = server_for(service)
    thread = threading.Thread(target=uvicorn.run, args=([listener],))
    thread.start()
    server = Server(url_of(listener), service.admin_key)
    DataFolder(memory.settings.data).announce(server.url)
    try:
        with server.http:
            yield server
    finally:
        uvicorn.should_exit = True
        thread.join()


@contextmanager
def server_process(data, *flags, env=None, prefix=()):
    """`longrecall serve`, ready. Its output is in `.output`. It gets SIGTERM on the way out."""
    folder, output = DataFolder(Path(data)), Path(f"{data}.output")
    command = [*prefix, *COMMAND, "serve", "--data", str(data), "--port", "0", *flags]
    env = os.environ | (env or {})
    with output.open("w") as sink:
        process = subprocess.Popen(command, stdout=sink, stderr=sink, env=env)
    try:
        eventually(lambda: "Ready at" in output.read_text() or process.poll() is not None, 240)
        assert process.poll() is None, output.read_text()
        key = env.get("LONGRECALL_API_KEY") or folder.admin_key()
        server = Server(folder.server_url(), key, process, output)
        with server.http:
            yield server
    finally:
        process.terminate()
        process.wait(60)
