import json

import pytest
from click.testing import CliRunner

from longrecall.cli.commands.simulation import simulate
from longrecall.errors import InvalidInput
from longrecall.results import Recall
from longrecall.simulation.play import Bill
from tests.prompt.histories import counted, small_talk


def run(*arguments):
    return CliRunner().invoke(simulate, list(map(str, arguments)), catch_exceptions=False).stdout


def test_a_window_forgets_what_replay_and_recall_keep():
    rows = json.loads(run("--at", 10, "--at", 60, "--json"))["rows"]
    assert {row["messages"] for row in rows} == {10, 60}
    last = {row["strategy"]: row for row in rows if row["messages"] == 60}
    kept = {name: last[name]["facts_kept"] for name in ("full", "window", "recall")}
    assert kept == {"full": 6, "window": 2, "recall": 6}
    assert last["window"]["cost"] < last["recall"]["cost"] <= last["full"]["cost"]
    assert last["hybrid"]["repeated"] > 0.7 > last["window"]["repeated"]


def test_a_file_is_played_as_far_as_it_goes_and_plotted(tmp_path):
    (tmp_path / "chat.json").write_text(json.dumps(small_talk(12)))
    table = run(tmp_path / "chat.json", "--plot", tmp_path / "plot.svg")
    assert table.count("2 of 2") == 7
    assert "A conversation of 12 messages" in (tmp_path / "plot.svg").read_text()


def test_a_file_that_is_no_chat_is_refused_by_name(tmp_path):
    (tmp_path / "notes.json").write_text("{")
    with pytest.raises(InvalidInput, match=r"notes\.json"):
        run(tmp_path / "notes.json")


def test_only_a_long_enough_repeated_prefix_is_charged_as_cached():
    short, long = ({"role": "user", "content": "word " * n} for n in (100, 2000))
    bill, prompts = Bill(), [[short], [short, long], [short, long, short]]
    for prompt in prompts:
        bill.add(Recall.model_construct(messages=prompt, tokens=counted(prompt)))
    first, second, third = map(counted, prompts)
    assert bill.repeated == first - 3 + second - 3
    cached = 0.1 * (second - 3) + 1.25 * (third - second + 3)
    assert bill.charged_with_cache == pytest.approx(first + 1.25 * second + cached)
