"""The logs of coding agents, shaped as Claude Code, Codex CLI and Gemini CLI write them."""

import itertools

import pytest

from longrecall.importers import Imported
from tests.importers.samples import (
    CODEX_START,
    GEMINI_START,
    claude_line,
    codex_line,
    codex_said,
    gemini_line,
    lines,
    saved,
    zipped,
)

REMINDER = "<system-reminder>I always use tabs.</system-reminder>"
CALL = {"type": "tool_use", "id": "k", "name": "Bash", "input": {"command": "ls"}}
CLAUDE_CODE = [
    {"type": "summary", "summary": "Another session", "leafUuid": "elsewhere"},
    {"type": "summary", "summary": "Tide tables", "leafUuid": "9"},
    {"type": "file-history-snapshot", "messageId": "1", "snapshot": {}},
    claude_line(1, "user", "Caveat: do not respond.", isMeta=True),
    claude_line(2, "user", "<command-name>/model</command-name> <command-args>x</command-args>"),
    claude_line(3, "user", "<local-command-stdout>Set model</local-command-stdout>"),
    claude_line(4, "user", [{"type": "text", "text": f"{REMINDER}\nI sail. {REMINDER}"}]),
    claude_line(4, "user", [{"type": "text", "text": f"{REMINDER}\nI sail. {REMINDER}"}]),
    claude_line(5, "assistant", [{"type": "thinking", "thinking": "Hm."}]),
    claude_line(6, "assistant", [{"type": "text", "text": "Looking."}, CALL]),
    claude_line(7, "user", [{"type": "tool_result", "tool_use_id": "k", "content": "I am a file"}]),
    claude_line(8, "user", "You are a subagent.", isSidechain=True),
    claude_line(9, "user", "[Request interrupted by user]"),
    claude_line(10, "user", "The user likes tabs.", isCompactSummary=True),
    claude_line(11, "user", "Job done.", origin={"kind": "task-notification"}),
    claude_line(12, "attachment", "", attachment={"type": "queued_command", "prompt": "Use UTC."}),
    claude_line(13, "assistant", "API Error: 529", isApiErrorMessage=True),
    claude_line(14, "user", f"What is a <system-reminder> tag? {REMINDER}"),
    claude_line(
        15, "user", "<command-name>/do</command-name><command-args>it all now</command-args>"
    ),
]
CODEX = [
    CODEX_START,
    codex_said("developer", "<permissions instructions>Ask first.</permissions instructions>"),
    codex_said("user", "# AGENTS.md instructions for /a\n\n<INSTRUCTIONS>Tabs.</INSTRUCTIONS>"),
    codex_said("user", "<environment_context>\n<cwd>/a</cwd>\n</environment_context>"),
    codex_said("user", "# Context from my IDE setup:\na.py\n\n## My request for Codex:\nI sail."),
    codex_line("event_msg", type="user_message", message="I sail."),
    codex_line("response_item", type="reasoning", summary=[]),
    codex_line("response_item", type="function_call", call_id="k", name="ls", arguments="{}"),
    codex_line("response_item", type="function_call_output", call_id="k", output="I am a file"),
    codex_line("event_msg", type="agent_message", message="Looking."),
    codex_said("assistant", "Looking."),
    codex_line("compacted", message="The user likes tabs."),
    codex_line("event_msg", type="thread_name_updated", thread_name="Tide tables"),
    *[codex_said("user", "Go on.")] * 2,
]
GEMINI_MESSAGES = [
    gemini_line(1, "user", [{"text": "<session_context>Linux</session_context>"}]),
    gemini_line(2, "user", [{"text": "I sail.\n--- Content from referenced files ---\nTabs."}]),
    gemini_line(3, "info", "Update available."),
    gemini_line(4, "gemini", "Looking.", thoughts=[{"description": "Hm."}]),
    gemini_line(4, "gemini", "Looking.", toolCalls=[{"id": "k", "name": "ls"}]),
    gemini_line(5, "user", [{"functionResponse": {"id": "k", "response": {"output": "a"}}}]),
]
GEMINI = [GEMINI_START, *GEMINI_MESSAGES, {"$set": {"summary": "Tide tables"}}]
OPENING = [("user", "I sail."), ("assistant", "Looking.")]
LATER = ["Use UTC.", "What is a <system-reminder> tag?", "/do it all now"]
LOGS = {
    "claude code": (CLAUDE_CODE, OPENING + [("user", text) for text in LATER]),
    "codex": (CODEX, [*OPENING, ("user", "Go on."), ("user", "Go on.")]),
    "gemini": (GEMINI, OPENING),
    "gemini, whole": (
        [GEMINI_START | {"messages": GEMINI_MESSAGES, "summary": "Tide tables"}],
        OPENING,
    ),
}


@pytest.mark.parametrize(("log", "said"), LOGS.values(), ids=LOGS)
def test_a_log_gives_only_what_was_said_however_often_it_is_imported_as_it_grows(
    account, log, said
):
    reports = [account.load(lines(*log[:end])) for end in range(1, len(log) + 1)]
    assert account.said == said
    assert sum(report.added for report in reports) == len(said)
    assert not any(report.refused or report.unreadable for report in reports)
    assert account.titles == {"s": "Tide tables"}


def test_a_log_may_open_with_a_line_of_an_unknown_kind(account):
    assert account.load(lines({"type": "something new"}, *CLAUDE_CODE)).added == 5


def test_a_plain_list_with_a_session_id_is_not_taken_for_a_log(account):
    about = {"type": "chat", "sessionId": "s", "startTime": "today"}
    assert account.load(about | {"messages": [{"role": "user", "content": "Hi"}]}).added == 1


def test_a_log_that_ends_in_half_a_line_gives_all_before_it(account):
    report = account.load(lines(*CODEX)[:-20])
    assert (report.added, len(report.unreadable)) == (3, 1)


REWINDS = {
    "claude code": (
        [claude_line(1, "user", "Hi"), claude_line(2, "user", "I row.")],
        [claude_line(3, "user", "I sail.", parentUuid="1")],
    ),
    "codex": (
        [CODEX_START, codex_said("user", "Hi"), codex_said("user", "I row.")],
        [codex_line("event_msg", type="thread_rolled_back", num_turns=1), CODEX[4]],
    ),
    "gemini": (
        [GEMINI_START, gemini_line(1, "user", "Hi"), gemini_line(2, "user", "I row.")],
        [{"$rewindTo": "2"}, gemini_line(3, "user", "I sail.")],
    ),
}


@pytest.mark.parametrize(("before", "after"), REWINDS.values(), ids=REWINDS)
def test_a_prompt_that_was_taken_back_is_superseded(account, before, after):
    account.load(lines(*before))
    assert account.load(lines(*before, *after)).added == 1
    assert account.current == ["Hi", "I sail."]


FORK = codex_line("session_meta", id="t", forked_from_id="s")
COPIES = {
    "claude code": (
        [claude_line(1, "user", "I sail.")],
        [claude_line(n, "user", text, sessionId="t") for n, text in [(1, "I sail."), (2, "More")]],
    ),
    "codex": (
        [CODEX_START, CODEX[4]],
        [FORK, CODEX_START, CODEX[4] | {"timestamp": "2026-04-01"}, codex_said("user", "More")],
    ),
}


@pytest.mark.parametrize(("first", "resumed"), COPIES.values(), ids=COPIES)
def test_a_resumed_session_neither_doubles_what_it_copies_nor_brings_it_back(
    account, first, resumed
):
    account.load(lines(*first), "a.jsonl")
    assert account.load(lines(*resumed), "b.jsonl") == Imported(added=1, duplicates=1, sessions=1)
    account.memory.forget_session(account.user, "s")
    account.load_path(account.folder)
    assert account.texts == ["More"]


def test_a_subagents_prompt_is_not_the_users(account):
    codex = codex_line("session_meta", id="t", parent_thread_id="s", source={"subagent": "review"})
    for start, line in [codex, CODEX[4]], [GEMINI_START | {"kind": "subagent"}, GEMINI[2]]:
        assert account.load(lines(start, line)).skipped == {"between an agent and its subagents": 1}


def test_an_early_codex_log_is_read_without_its_context(account):
    header = {"id": "s", "timestamp": "2025-08-01T10:00:00Z", "instructions": None}
    items = [line["payload"] for line in CODEX[3:5]]
    assert account.load(lines(header, {"record_type": "state"}, *items)).refused == 0
    assert account.texts == ["I sail."]


HOME = {
    ".claude/projects/-home-ana-tides/s.jsonl": lines(*CLAUDE_CODE),
    ".claude/projects/-home-ana-tides/sessions-index.json": {"entries": []},
    ".claude/projects/-home-ana-tides/s/tool-results/a.json": [{"role": "user", "content": "No"}],
    ".claude/projects/-home-ana-tides/unused.jsonl": "",
    ".claude/settings.json": {"model": "x"},
    ".codex/sessions/2026/03/01/rollout-2026-03-01.jsonl": lines(*CODEX),
    ".codex/history.jsonl": lines({"session_id": "s", "ts": 1, "text": "I sail."}),
    ".gemini/tmp/tides/chats/session-2026-03-01.jsonl": lines(*GEMINI),
    ".gemini/tmp/tides/logs.json": [{"sessionId": "s", "type": "user", "message": "I sail."}],
}


@pytest.mark.parametrize("log", [name for name, text in HOME.items() if "Looking." in text])
def test_any_folder_above_a_log_gives_the_log_and_none_of_the_programs_other_files(account, log):
    for name, value in HOME.items():
        saved(account.folder / name, value)
    above = itertools.takewhile(account.folder.__ne__, (account.folder / log).parents)
    reports = [account.load_path(folder) for folder in above]
    assert account.said[:2] == OPENING
    assert {(r.added + r.duplicates, r.refused, *r.unreadable) for r in reports} == {
        (len(account.said), 0)
    }


def test_a_zip_of_the_agents_folders_gives_all_their_logs(account):
    report = account.load_path(zipped(account.folder / "a.zip", HOME))
    assert (report.added, report.refused, report.unreadable) == (11, 0, [])
