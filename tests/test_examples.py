import io
import re
import runpy
from pathlib import Path

import pytest

from tests.live import live

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def llm(settings, monkeypatch):
    with live(settings, monkeypatch) as (_, llm):
        yield llm


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments, typed=""):
        monkeypatch.setattr("sys.argv", [name, *arguments])
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_demo_brings_a_fact_and_an_answer_in_fewer_tokens_than_a_replay(run):
    printed = run("demo.py")
    sizes = re.findall(r"(\d+) tokens, against (\d+)", printed)
    assert "allergic to peanuts" in re.search(r"<facts>.*?</facts>", printed, re.DOTALL)[0]
    assert "pale sage green" in printed
    assert "The second one." in printed
    assert [int(recall) < int(replay) / 2 for recall, replay in sizes] == [True, True]


def test_the_assistant_remembers_from_one_run_to_the_next(run, llm):
    flags = "--user", "ana", "--model", "chat"
    assert "reply 1" in run("assistant.py", *flags, typed="I'm allergic to peanuts.\n")
    assert "reply 2" in run("assistant.py", *flags, typed="What am I allergic to?\n")
    assert "peanuts" in str(llm.requests[1]["messages"])


def test_the_proxy_gives_the_openai_client_a_memory(run, llm):
    assert "This is reply 2." in run("proxy.py", "chat")
    assert "peanuts" in str(llm.requests[1]["messages"])
