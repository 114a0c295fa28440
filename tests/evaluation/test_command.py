import json

import pytest
from click.testing import CliRunner

from benchmarks import fit
from longrecall.cli.main import main
from longrecall_embeddings import Encoder

FILLER = [f"Rain fell on day {n} of the long and uneventful grey month." for n in range(12)]


def history(animal="cat"):
    texts = [f"My {animal} is called Tom.", *FILLER, "I play the cello."]
    return {
        "messages": [
            {"id": f"m{n}", "role": "user", "content": text, "timestamp": 1_770_000_000 + n}
            for n, text in enumerate(texts)
        ],
        "questions": [
            {"question": f"What is my {animal} called?", "evidence": ["m0"], "category": "pets"},
            {"question": "Which instrument do I play?", "evidence": ["m13"], "category": "[music]"},
            {"question": "Is my horse well?", "evidence": ["m1"], "category": "adversarial"},
        ],
    }


@pytest.fixture
def file(tmp_path):
    (tmp_path / "chats").mkdir()
    path = tmp_path / "chats" / "one.json"
    path.write_text(json.dumps(history()), encoding="utf-8-sig")
    return path


def run(*arguments):
    return CliRunner().invoke(main, ["eval", *map(str, arguments)])


def test_each_method_is_scored_and_the_users_own_memory_is_left_alone(file, monkeypatch):
    monkeypatch.setenv("LONGRECALL_DATA", str(file.parent / "own"))
    monkeypatch.setenv("LONGRECALL_DATABASE_URL", f"sqlite:///{file.parent}/own.db")
    rows = json.loads(run(file, "--json", "--budget", 100, "--budget", 1000).stdout)["chats"]
    totals = {row["method"]: row for row in rows if row["category"] is None}
    assert {name: (row["recall_at_10"], row["recall_in"]) for name, row in totals.items()} == {
        "longrecall": (100, {"100": 100, "1000": 100}),
        "vector top-k": (100, {"100": 100, "1000": 100}),
        "sliding window": (50, {"100": 50, "1000": 100}),
    }
    assert all(
        row["questions"] == 2 and row["tokens_spent"]["100"] <= 100 for row in totals.values()
    )
    assert list(file.parent.iterdir()) == [file]


def test_a_folder_gives_a_table_by_category_and_a_plot(file, tmp_path):
    result = run(file.parent, "--plot", tmp_path / "plot.png")
    assert all(label in result.stdout for label in ("chats", "[music]", "pets", "sliding window"))
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_cache_saves_the_embedding_and_changes_no_figure(file, tmp_path, monkeypatch):
    first = run(file, "--json", "--cache", tmp_path / "cache")
    embedded = []
    real = Encoder.encode_passages
    monkeypatch.setattr(
        Encoder, "encode_passages", lambda self, texts: embedded.extend(texts) or real(self, texts)
    )
    assert run(file, "--json", "--cache", tmp_path / "cache").stdout == first.stdout
    assert first.exit_code == 0
    # Only the questions are new, which are stored as an application would store them.
    asked = " ".join(question["question"] for question in history()["questions"])
    assert all(text in asked for text in embedded)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "cannot be read as JSON"),
        (json.dumps({"messages": history()["messages"]}), "questions: Field required"),
        (json.dumps(history() | {"questions": []}), "nothing to score"),
        (json.dumps(history()).replace('["m13"]', '["m99"]'), "'m99' is the id of no message"),
        (json.dumps(history()).replace('"m2"', '"m1"'), "two messages have the same id"),
    ],
    ids=range(5),
)
def test_a_faulty_file_is_named_with_its_fault(file, content, cause):
    file.write_text(content)
    result = run(file)
    assert result.exit_code == 1
    assert str(file) in result.stderr
    assert cause in result.stderr


def test_a_plot_that_cannot_be_written_is_refused_before_the_scoring(file):
    assert "--plot needs a .png" in run(file, "--plot", file.parent / "no" / "plot.png").stderr


def test_the_fit_scores_each_history_with_the_others_weights(file, tmp_path, monkeypatch):
    file.with_name("two.json").write_text(json.dumps(history("parrot")))
    monkeypatch.setattr(fit, "WEIGHTS_FILE", tmp_path / "weights.json")
    result = CliRunner().invoke(fit.main, [str(file.parent), "--write"], catch_exceptions=False)
    assert "Left out of the fit: \n  chats: 100.0% top 10" in result.stdout
    assert json.loads(fit.WEIGHTS_FILE.read_text())["signals"]["closest"] > 0
