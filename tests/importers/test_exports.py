"""What the user saw in a chat program is kept, and what they did not see is left out."""

import json

import pytest

from tests.importers.samples import KAYAK, START, at, chatgpt, claude, claude_turn, turn, zipped
from tests.made_up import said

REPORT = json.dumps({"report_message": {"content": {"parts": ["Tides vary【4†L1-L9】."]}}})
WIDGET = {"chatgpt_sdk": {"widget_state": REPORT}}
CANVAS = json.dumps({"name": "Plan", "type": "document", "content": "Leave at six."})
CHANGE = json.dumps({"updates": [{"pattern": "six", "replacement": "Leave at ten."}]})
RECORDING = {"content_type": "audio_asset_pointer", "metadata": {"transcription": "I sail."}}
ARTIFACT = (
    "Here.\n\n<antThinking>It deserves an artifact.</antThinking>\n\n"
    '<antArtifact identifier="a" title="Plan">\n<p>Leave at six.</p>\n</antArtifact>\n\nDone.'
)
MADE = {"type": "tool_use", "name": "artifacts", "input": {"title": "Plan", "content": "At six."}}


def by_chatgpt(role, part, **fields):
    return chatgpt("c", turn("a", role, part, at=0, **fields))


def by_claude(sender, text, **fields):
    return claude("c", claude_turn("a", sender, text, 0, **fields))


SEEN = {
    "citation": (by_chatgpt("assistant", "High【4†source】 or 【low】."), "High or 【low】."),
    "preamble": (by_chatgpt("assistant", "Hm", metadata={"is_thinking_preamble_message": 1}), None),
    "inline reasoning": ([said("<think>Hm.</think>\nAt six.", role="assistant")], "At six."),
    "canvas": (
        by_chatgpt("assistant", CANVAS, recipient="canmore.create_textdoc"),
        "[Plan]\nLeave at six.",
    ),
    "canvas, changed and cut short": (
        by_chatgpt("assistant", CHANGE[:-2], recipient="canmore.update_textdoc"),
        "Leave at ten.",
    ),
    "report, twice": (
        chatgpt("c", *(turn(id, "tool", "", metadata=WIDGET) for id in "ab")),
        "Tides vary.",
    ),
    "report as text": (
        by_chatgpt("tool", f"The latest state of the widget is: {REPORT}"),
        "Tides vary.",
    ),
    "voice note": (by_chatgpt("user", RECORDING, kind="multimodal_text"), "I sail."),
    "artifact": (
        by_claude("assistant", ARTIFACT),
        "Here.\n\n[Plan]\n<p>Leave at six.</p>\n\nDone.",
    ),
    "artifact as a tool": (by_claude("assistant", "", content=[MADE]), "[Plan]\nAt six."),
    "the user's own markup": (by_claude("human", ARTIFACT), ARTIFACT),
}


@pytest.mark.parametrize(("export", "text"), SEEN.values(), ids=SEEN)
def test_a_message_is_stored_as_it_was_seen(account, export, text):
    assert account.load(export).refused == 0
    assert [message.content for message in account.messages] == ([text] if text else [])
    assert account.load(export).added == 0


def webui(id, parent, role, content):
    return {
        id: {"id": id, "parentId": parent, "role": role, "content": content, "timestamp": START}
    }


def libre(id, parent, second, text, **fields):
    links = {"messageId": id, "parentMessageId": parent, "createdAt": at(second)}
    return links | {"isCreatedByUser": id == "q", "text": text} | fields


def thread(id, role, text, second):
    content = [{"type": "text", "text": {"value": text, "annotations": []}}]
    about = {"object": "thread.message", "thread_id": "c", "created_at": START + second}
    return about | {"id": id, "role": role, "content": content}


def activity(title, second, html=None, header="Gemini Apps"):
    about = {"header": header, "title": title, "time": at(second)}
    return about | ({"safeHtmlItem": [{"html": html}]} if html else {})


THOUGHT = '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> Hm.\n</details>\n'
NODES = (
    webui("q", None, "user", "When?")
    | webui("a", "q", "assistant", f"{THOUGHT}At six & ten.")
    | webui("old", "q", "assistant", "Never.")
)
BLOCKS = [{"type": "think", "think": "Hm."}, {"type": "text", "text": "At six & ten."}]
ANSWERS = [libre("old", "q", 1, "Never."), libre("a", "q", 2, "", content=BLOCKS)]
LIBRECHAT = {"conversationId": "c", "title": "Tides", "branches": True}
THREAD = [
    thread("a", "assistant", "At six & ten.【4:0†tides.pdf】", 0),
    thread("q", "user", "When?", 0),
]
EXPORTS = {
    "open webui": [
        {"id": "c", "title": "Tides", "chat": {"history": {"messages": NODES, "currentId": "a"}}}
    ],
    "librechat": LIBRECHAT | {"messages": [libre("q", "0", 0, "When?"), *ANSWERS]},
    "librechat, tree": LIBRECHAT
    | {"messagesTree": [libre("q", "0", 0, "When?", children=ANSWERS)]},
    "sharegpt": {
        "id": "c",
        "title": "Tides",
        "conversations": [
            {"from": "human", "value": "When?"},
            {"from": "observation", "value": "{}"},
            {"from": "gpt", "value": "At six & ten."},
        ],
    },
    "assistants": {"object": "list", "data": THREAD},
    "gemini api": [
        {"role": "user", "parts": [{"text": "When?"}]},
        {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "At six & ten."}]},
    ],
    "takeout": [
        activity("Searched for tides", 2, header="Search"),
        activity("Used an Assistant feature", 1),
        activity("Prompted When?", 0, "<p>At <b>six</b> &amp; ten.</p>\n"),
    ],
}


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_every_program_gives_the_same_conversation_once(account, export):
    assert account.load(export).refusals == []
    assert account.load(export).duplicates == 2
    assert account.said == [("user", "When?"), ("assistant", "At six & ten.")]
    assert [*account.titles.values()] == ["Tides" if "'Tides'" in str(export) else None]


def test_a_later_takeout_adds_what_is_new_in_the_order_of_time(account):
    older = [
        activity("Prompted Two", 2, "<ul><li>a</li><li>b</li></ul>"),
        activity("Prompted One", 1),
    ]
    account.load(older)
    assert account.load([activity("Prompted Three", 3), *older]).added == 1
    assert account.texts == ["One", "Two", "- a\n- b", "Three"]


@pytest.mark.parametrize(
    "export", [KAYAK | {"title": "Paddling"}, by_claude("human", "Hi") | {"name": "Paddling"}]
)
def test_a_chat_keeps_its_title_and_is_found_by_it(account, export):
    account.load([export])
    [session] = account.memory.sessions(account.user, query="paddling").sessions
    assert session.title == "Paddling"


def test_parallel_calls_and_a_web_search_are_read_and_reach_the_prompt(account):
    calls = [
        {"type": "function_call", "call_id": id, "name": "f", "arguments": "{}"} for id in "ab"
    ]
    results = [{"type": "function_call_output", "call_id": id, "output": id * 3} for id in "ab"]
    search = {"type": "web_search_call", "id": "ws", "action": {"type": "search", "query": "tide"}}
    report = account.load({"id": "c", "input": [said("When?"), search, *calls, *results]})
    assert (report.added, report.refusals) == (6, [])
    prompt = account.memory.recall(account.user, "And?", session="c", strategy="window").messages
    assert [call["id"] for m in prompt for call in m.get("tool_calls", ())] == ["a", "b"]


def test_the_zip_of_zips_from_the_privacy_portal_is_read(account):
    def inner(members):
        return zipped(account.folder / "inner.zip", members).read_bytes()

    portal = {
        "User Online Activity/Conversations__1-chatgpt-0001.zip": inner({"a.png": ""}),
        "User Online Activity/Conversations__1-chatgpt-0002.zip": inner(
            {"conversations-000.json": [KAYAK], "user.json": {"id": "u"}}
        ),
        "User Online Activity/Files__1-files-0001.zip": inner({"a.json": [said("An upload")]}),
        "User Profile/profile.json": {"name": "Ana"},
    }
    report = account.load_path(zipped(account.folder / "portal.zip", portal))
    assert (report.added, report.refused, report.unreadable) == (2, 0, [])


def test_claudes_index_points_to_its_zips_and_shows_no_link(account):
    file = {"filename": "conversations-000.zip", "export_url": "https://example.org/secret"}
    [fault] = account.load({"instructions": "Download.", "data_files": [file]}).unreadable
    assert "import conversations-000.zip" in fault
    assert "secret" not in fault


def test_a_takeout_in_html_says_how_to_order_json(account):
    members = {"Takeout/My Activity/Gemini Apps/MyActivity.html": "<html>"}
    [fault] = account.load_path(zipped(account.folder / "a.zip", members)).unreadable
    assert "choose JSON" in fault
