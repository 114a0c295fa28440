import functools
import json
import os
import signal
import subprocess

import pytest
from click.testing import CliRunner

from longrecall import Memory
from longrecall.cli import main, terminal
from tests.importers.samples import KAYAK, lines, saved, zipped
from tests.made_up import ids, said
from tests.serving import COMMAND, eventually, server_process


def run(*arguments, status=0, **more):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **more)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def export(tmp_path):
    return zipped(tmp_path / "export.zip", {"conversations.json": [KAYAK]})


@pytest.fixture
def served(server, settings, monkeypatch):
    monkeypatch.setenv("LONGRECALL_DATA", str(settings.data))
    return server


def test_a_history_is_imported_and_asked_without_a_server(export, tmp_path):
    ana = "--user", "ana", "--data", tmp_path / "new"
    assert run("import", export, "--wait", *ana).output == "Imported 2 messages in 1 session.\n"
    assert "2 stored already" in run("import", export, *ana).stdout
    assert "My kayak is red." in run("recall", "What colour is my kayak?", *ana).stdout
    assert [json.loads(line)["id"] for line in run("export", *ana).stdout.splitlines()] == [
        "q1",
        "a1",
    ]


def test_commands_go_through_the_url_with_the_key_of_the_variable(server, memory, export, tmp_path):
    ana = "--user", "ana", "--url", server.url
    env = {"LONGRECALL_API_KEY": memory.keys.create("ana").secret, "LONGRECALL_DATA": str(tmp_path)}
    assert json.loads(run("import", export, "--json", "--wait", *ana, env=env).stdout)["added"] == 2
    assert run("export", *ana, env=env).stdout == "".join(m.to_line() for m in memory.export("ana"))
    assert "no key" in run("export", *ana, env={"LONGRECALL_DATA": str(tmp_path)}, status=1).stderr


def test_listings_are_tables_or_json(served, export):
    run("import", export, "--user", "ana", "--wait")
    assert run("users").stdout == "USER  MESSAGES  TO EMBED\nana   2         0\n"
    assert served.url in run("status").stdout
    assert "A fine colour." in run("messages", "-u", "ana", "-s", "c1").stdout
    assert " = " in run("search", "kayak", "-u", "ana", "--explain").stdout
    assert json.loads(run("sessions", "-u", "ana", "--json").stdout)["sessions"][0]["id"] == "c1"
    found = run("search", "kayak", "-u", "ana", "--role", "assistant", "--json")
    assert [hit["id"] for hit in json.loads(found.stdout)["hits"]] == ["a1"]
    recalled = run("recall", "kayak", "-u", "ana", "--budget", 99, "--json")
    assert json.loads(recalled.stdout)["budget"] == 99


def test_an_import_with_faults_stores_the_rest_and_fails(served, memory, tmp_path):
    bad = saved(tmp_path / "bad.jsonl", lines(said("Good"), said("?", role="nobody")))
    result = run("import", saved(tmp_path / "a.txt", "Hello"), bad, "-u", "ana", status=1)
    assert "a.txt, line 1" in result.stderr
    assert "bad.jsonl, line 2" in result.stderr
    assert [message.text for message in memory.export("ana")] == ["Good"]


def test_progress_tells_how_far_embedding_is_behind(served, export, tmp_path, monkeypatch):
    monkeypatch.setitem(terminal._SECONDS_BETWEEN, False, 0)
    result = run("import", export, saved(tmp_path / "a.json", [said("Hi")]), "-u", "ana")
    assert "3 messages" in result.stderr
    assert "to embed" in result.stderr
    assert "to embed" not in result.stdout


def test_forget_asks_first_and_erases_only_what_is_named(served, memory):
    memory.add("ana", "s", [said("One", "1"), said("Two", "2")])
    memory.add("ana", "t", [said("Three", "3")])
    for answer in "n\n", "":
        run("forget", "-u", "ana", input=answer, status=1)
    run("forget", "-u", "ana", "--session", "", "--yes", status=1)
    run("forget", "-u", "ana", "--message", "1", input="y\n")
    run("forget", "-u", "ana", "--session", "t", "--yes")
    assert ids(memory.export("ana")) == ["2"]
    assert run("forget", "-u", "ana", "--yes").stdout == "Erased 1 message.\n"


def test_forgetting_a_subject_shows_what_would_go_before_it_asks(served, memory):
    for id, text in ("1", "Priya rang \x1b[2J"), ("2", "Thank Priya"), ("3", "Rain again"):
        memory.add("ana", id, [said(text, id)])
    about = "forget", "-u", "ana", "--about"
    shown = run(*about, "Priya", input="n\n", status=1).stderr
    assert "Priya rang \\u001b" in shown
    run(*about, "", "--yes", status=1)
    run(*about, "Priya", "--keep", "22", "--yes", status=2)
    assert run(*about, "my mortgage").stdout == "Erased 0 items.\n"
    assert ids(memory.export("ana")) == ["1", "2", "3"]
    run(*about, "Priya", "--keep", "2", input="y\n")
    assert ids(memory.export("ana")) == ["2", "3"]


def test_a_kept_message_keeps_its_facts_and_a_kept_fact_is_never_lost(served, memory):
    memory.add("ana", "s", [said("I'm allergic to peanuts. My sister is Priya.", "1")], wait=True)
    facts = memory.facts.list("ana").facts
    keep = "forget", "-u", "ana", "--about", "Priya", "--yes", "--keep"
    assert "Keep '1'" in run(*keep, facts[0].id, status=2).stderr
    run(*keep, "1")
    assert memory.facts.list("ana").facts == facts


def test_a_message_is_corrected_and_a_session_titled(served, memory):
    memory.add("ana", "s", [said("One", "1")])
    assert "Two" in run("correct", "-u", "ana", "-m", "1", "Two").stdout
    run("title", "-u", "ana", "-s", "s", "Counting")
    assert "Counting" in run("sessions", "-u", "ana", "-q", "count").stdout


def test_keys_are_made_listed_and_revoked(served, memory):
    assert run("key").stdout.strip() == served.key
    secret = run("keys", "create", "-u", "ana", "--llm").stdout.strip()
    key = memory.keys.find(secret)
    assert (key.user, key.llm, key.system, key.read_only) == ("ana", True, False, False)
    assert key.id in run("keys", "list").stdout
    run("keys", "revoke", key.id)
    assert memory.keys.find(secret) is None


def test_stored_text_cannot_steer_the_terminal(served, memory):
    text = "kayak \x1b]0;title\x07 \x9b2J \r[bold]\u202e"
    memory.add("ana", "s\u202e", [said(text, name="\x1b[31m")], wait=True)
    for command in (
        ["search", "kayak"],
        ["recall", "kayak"],
        ["messages", "-s", "s\u202e"],
        ["export"],
    ):
        printed = run(*command, "-u", "ana", color=True).stdout
        assert "[bold]" in printed
        assert printed.replace("\x1b[1m", "").replace("\x1b[0m", "").replace("\n", "").isprintable()
    assert json.loads(printed)["content"] == text


def test_a_fact_cannot_steer_the_terminal_or_pass_for_another(served):
    text = "I like \x1b]0;title\x07 \x9b2J \r[bold]\u202e tea.\n2026-01-01 00:00  instruction"
    for command in ["facts", "add", text, "--pin"], ["facts", "list"], ["recall", "tea"]:
        printed = run(*command, "-u", "ana", color=True).stdout
        assert "[bold]" in printed
        assert "\n    2026-01-01 00:00  instruction" in printed
        assert printed.replace("\x1b[1m", "").replace("\x1b[0m", "").replace("\n", "").isprintable()
    assert json.loads(run("facts", "-u", "ana", "--json").stdout)["facts"][0]["text"] == text


@pytest.mark.parametrize("with_server", [True, False])
def test_facts_are_added_pinned_changed_and_dismissed(with_server, request, tmp_path):
    if with_server:
        request.getfixturevalue("served")
    ana = ("-u", "ana") if with_server else ("-u", "ana", "--data", tmp_path / "new")
    id = json.loads(run("facts", "add", "I", "keep", "bees.", "--json", *ana).stdout)["id"]
    assert f"fact  added  pinned  id {id}\n    I keep bees." in run("facts", "pin", id, *ana).stdout
    assert "pinned" in run("facts", "change", id, "--text", "I keep hens.", *ana).stdout
    assert "pinned" not in run("facts", "unpin", id, *ana).stdout
    run("facts", "change", id, "--kind", "instruction", *ana)
    assert f"instruction  added  id {id}\n    I keep hens." in run("facts", *ana).stdout
    assert "--text" in run("facts", "change", id, *ana, status=2).stderr
    assert run("facts", "dismiss", id, *ana).stdout == "Dismissed.\n"
    for command in "dismiss", "pin":
        assert "no fact" in run("facts", command, id, *ana, status=1).stderr
    listed = run("facts", "list", *ana)
    assert (listed.stdout, listed.stderr[:9]) == ("", "No facts.")


def test_a_recall_has_facts_unless_their_budget_is_0(served, memory):
    memory.add("ana", "s", [said("I'm allergic to peanuts.")], wait=True)
    request = "recall", "Give me a recipe for dinner.", "-u", "ana"
    with_facts, without = run(*request), run(*request, "--fact-budget", 0)
    assert "<facts>" in with_facts.stdout
    assert "1 fact," in with_facts.stderr
    assert "<facts>" not in without.stdout


@pytest.mark.parametrize(
    "command",
    ["users", "status", "key", "reindex", "export -u a", "recall x -u a", "keys list", "facts -ua"],
)
def test_a_mistyped_folder_is_not_created(tmp_path, command):
    assert "typo holds no" in run(*command.split(), "--data", tmp_path / "typo", status=1).stderr
    assert not (tmp_path / "typo").exists()


def test_a_missing_file_is_named_before_anything_is_opened(tmp_path):
    result = run("import", tmp_path / "gone.zip", "-u", "a", "--data", tmp_path / "new", status=2)
    assert "gone.zip" in result.stderr
    assert not (tmp_path / "new").exists()


def test_a_backup_is_reindexed_and_answers(export, tmp_path):
    run("import", export, "-u", "ana", "--data", tmp_path / "first")
    assert "2 messages" in run("backup", tmp_path / "copy", "--data", tmp_path / "first").stdout
    run("reindex", "--data", tmp_path / "copy")
    with Memory.open(tmp_path / "copy") as copy:
        assert copy.search("ana", "kayak")[0].id == "q1"


def test_a_closed_pipe_and_an_interrupt_end_quietly(served, memory):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    # A shell's background job ignores SIGINT, and hands that on to its children.
    interruptible = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [*COMMAND, "import", "-", "-u", "ana"]
    with subprocess.Popen(command, preexec_fn=interruptible, **pipes) as importing:
        importing.stdin.write(lines(*[said("z" * 500_000, role="system")] * 12).encode())
        eventually(lambda: memory.status().messages)
        importing.send_signal(signal.SIGINT)
        assert importing.communicate()[1].splitlines()[-1] == b"Aborted!"
    with subprocess.Popen([*COMMAND, "export", "-u", "ana"], **pipes) as exporting:
        os.read(exporting.stdout.fileno(), 10)
        exporting.stdout.close()
        assert exporting.stderr.read() == b""


def test_serve_says_how_to_open_the_page_without_printing_the_key(tmp_path):
    with server_process(tmp_path / "data") as server:
        printed = server.output.read_text()
    assert f"Ready at {server.url}\n" in printed
    assert f"`longrecall key --data {tmp_path / 'data'}`" in printed
    assert server.key not in printed
