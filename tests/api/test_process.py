"""`longrecall serve` as users run it."""

import re
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import kills
from tests.made_up import files_holding, said
from tests.serving import COMMAND, server_process

MESSAGES = "/v1/users/ana-7f3k/sessions/s/messages"

# Runs the server with Python's own sockets watched.
WATCHED = """
import runpy, sys
outward = ("socket.connect", "socket.getaddrinfo", "socket.sendto", "subprocess.Popen")
sys.addaudithook(lambda event, values: event in outward and print("OUTWARD", event, flush=True))
sys.argv = sys.argv[3:]
runpy.run_module("longrecall", run_name="__main__")
"""


@pytest.mark.usefixtures("encoder")
def test_a_server_keeps_to_itself(tmp_path):
    data = tmp_path / "data"
    with server_process(data, prefix=[sys.executable, "-c", WATCHED]) as server:
        server.http.post(MESSAGES + "?wait=true", json={"messages": [said("Gate word PLUMTREE")]})
        server.http.post(MESSAGES, json={"messages": [said("PLUMTREE", role="PLUMTREE")]})
        recall = server.http.post(
            "/v1/users/ana-7f3k/recall",
            json={"query": "gate word"},
            headers={"X-Request-ID": "r-1"},
        ).json()
        metrics = server.http.get("/metrics").text
        assert "libtorch" not in Path(f"/proc/{server.process.pid}/maps").read_text()
    output = server.output.read_text()
    assert server.process.returncode == 0
    assert re.search(rf"request=r-1 POST \S+/recall status=200 .*tokens={recall['tokens']}", output)
    for private in "PLUMTREE", "ana-7f3k", server.key, "OUTWARD":
        assert private not in output + metrics
    assert f"longrecall_recall_tokens_sum {recall['tokens']}.0" in metrics
    assert re.search(r'longrecall_errors_total{.*status="422"} 1', metrics)
    assert "longrecall_backlog_messages 0.0" in metrics
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (data, data / "admin.key")]
    assert modes == [0o700, 0o600]


def test_a_second_server_on_the_folder_is_refused_and_the_first_is_unharmed(tmp_path):
    with server_process(tmp_path / "data", env={"LONGRECALL_API_KEY": "my-own-key"}) as server:
        command = [*COMMAND, "serve", "--data", tmp_path / "data", "--port", "0"]
        second = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert second.returncode == 1
        assert "in use by another longrecall process" in second.stderr
        assert "Traceback" not in second.stderr
        assert server.http.post(MESSAGES, json={"messages": [said("Hi")]}).status_code == 201
    assert files_holding(tmp_path / "data", "my-own-key") == []


def test_kills_at_random_moments_lose_double_and_bring_back_nothing(tmp_path):
    figures = kills.run(tmp_path / "data", kills=4)
    assert figures["faults"] == []
    assert figures["acknowledged messages"] > 0
    assert figures["acknowledged deletes"] > 0
