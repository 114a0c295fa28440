import json

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    messages_to_dict,
)

from tests.importers.samples import (
    CLAUDE_ROOT,
    KAYAK,
    START,
    chatgpt,
    claude,
    claude_turn,
    lines,
    turn,
)
from tests.made_up import said


def shown(account, *fields):
    dumps = [m.model_dump(mode="json", exclude_unset=True) for m in account.messages]
    return [tuple(dump.get(field) for field in fields) for dump in dumps]


def test_chatgpt_gives_what_was_on_the_screen_and_says_what_it_left_out(account):
    image = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://1"}
    spoken = {"content_type": "audio_transcription", "text": "And by voice."}
    cited = (
        'Try \ue200entity\ue202["city","Oslo","Norway"]\ue201.\ue200cite\ue202turn0search1\ue201'
    )
    hidden = {"is_visually_hidden_from_conversation": True}
    conversation = chatgpt(
        "c1",
        turn("s", "system", ""),
        turn("h", "user", "My instructions", metadata=hidden),
        turn("q", "user", image, "Where is this?", spoken, kind="multimodal_text"),
        turn("t", "assistant", "Let me think.", at=2, kind="thoughts"),
        turn("c", "assistant", "search()", at=3, recipient="web"),
        turn("r", "tool", "A stranger's page", at=4),
        turn("a", "assistant", cited, at=9),
        turn("n", "user", "Thanks \ud83d"),
        left=[("q", turn("old", "assistant", "A rejected answer", at=1))],
    )
    report = account.load([conversation])
    assert shown(account, "id", "session", "content", "timestamp") == [
        ("q", "c1", "[image]\nWhere is this?\nAnd by voice.", "2026-03-01T17:00:00+00:00"),
        ("a", "c1", "Try Oslo.", "2026-03-01T17:00:09+00:00"),
        ("n", "c1", "Thanks \ufffd", "2026-03-01T17:00:09+00:00"),
    ]
    assert report.skipped == {
        "replaced by an edit or a regenerated answer": 1,
        "hidden": 2,
        "reasoning": 1,
        "ChatGPT's own tool calls and results": 2,
    }


@pytest.mark.parametrize("leaf", [None, "gone"])
def test_chatgpt_without_a_current_node_loses_nothing(account, leaf):
    account.load([KAYAK | {"current_node": leaf}])
    assert account.texts == ["My kayak is red.", "A fine colour."]


@pytest.mark.parametrize(("node", "parent"), [("q1", "a1"), ("a1", None), ("a1", "gone")])
def test_a_broken_chatgpt_tree_loses_nothing(account, node, parent):
    broken = json.loads(json.dumps(KAYAK))
    broken["mapping"][node]["parent"] = parent
    account.load(broken)
    assert account.texts == ["My kayak is red.", "A fine colour."]


def test_chatgpt_keeps_its_order_where_its_clocks_disagree(account):
    account.load(chatgpt("c", turn("q", "user", "Q", at=9), turn("a", "assistant", "A", at=8)))
    assert account.texts == ["Q", "A"]


def test_claude_gives_the_last_branch_with_attachments_and_without_reasoning(account):
    attached = [{"file_name": "lease.txt", "extracted_content": "Rent is 900."}]
    blocks = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "It is fair."}]
    report = account.load(
        claude(
            "c1",
            claude_turn(
                "q", "human", "Fair?", 0, attachments=attached, parent_message_uuid=CLAUDE_ROOT
            ),
            claude_turn("old", "assistant", "No idea.", 1, parent_message_uuid="q"),
            claude_turn(
                "a", "assistant", "Hm. It is fair.", 2, content=blocks, parent_message_uuid="q"
            ),
        )
    )
    assert shown(account, "role", "content", "timestamp") == [
        ("user", "Fair?\n\n[lease.txt]\nRent is 900.", "2026-03-01T17:00:00+00:00"),
        ("assistant", "It is fair.", "2026-03-01T17:02:00+00:00"),
    ]
    assert report.skipped == {"replaced by an edit or a regenerated answer": 1}


def test_an_older_claude_export_has_no_blocks_or_parents(account):
    turns = [claude_turn(str(n), "human", f"Text {n}", n, content=[]) for n in range(3)]
    account.load([claude("c1", *turns), claude("empty")])
    assert account.texts == ["Text 0", "Text 1", "Text 2"]


def dotnet(label, **item):
    return {"Role": {"Label": label}, "Items": [item]}


def python(role, **item):
    return {"content_type": "message", "role": role, "metadata": {}, "items": [item]}


CITY = {"city": "Oslo"}
CALL = {
    "id": "k",
    "type": "function",
    "function": {"name": "sky-now", "arguments": json.dumps(CITY)},
}
LANGCHAIN = [
    SystemMessage("Be brief."),
    HumanMessage([{"type": "text", "text": "Weather?"}]),
    AIMessage("", tool_calls=[{"id": "k", "name": "sky-now", "args": CITY}]),
    ToolMessage("Rain", tool_call_id="k"),
]
WITH_A_TOOL = {
    "openai": [
        said("Be brief.", role="system"),
        said("Weather?"),
        said(None, role="assistant", tool_calls=[CALL]),
        said("Rain", role="tool", tool_call_id="k"),
    ],
    "responses": [
        said("Be brief.", role="system"),
        said([{"type": "input_text", "text": "Weather?"}]),
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "k", **CALL["function"]},
        {"type": "function_call_output", "call_id": "k", "output": "Rain"},
    ],
    "anthropic": {
        "messages": [
            said("Weather?"),
            said(
                [
                    {"type": "thinking", "thinking": "Hm."},
                    {"type": "tool_use", "id": "k", "name": "sky-now", "input": CITY},
                ],
                role="assistant",
            ),
            said([{"type": "tool_result", "tool_use_id": "k", "content": "Rain"}]),
        ],
        "system": [{"type": "text", "text": "Be brief."}],
    },
    "langchain": messages_to_dict(LANGCHAIN),
    "langchain, dumped": [message.model_dump() for message in LANGCHAIN],
    "langchain, serialised": dumpd(LANGCHAIN),
    "semantic kernel, python": {
        "messages": [
            python("system", content_type="text", text="Be brief."),
            python("user", content_type="text", text="Weather?"),
            python("assistant", content_type="function_call", id="k", **CALL["function"]),
            python("tool", content_type="function_result", id="k", result="Rain"),
        ]
    },
    "semantic kernel, .net": [
        dotnet("system", **{"$type": "TextContent"}, Text="Be brief."),
        dotnet("user", **{"$type": "TextContent"}, Text="Weather?"),
        dotnet(
            "Assistant",
            **{"$type": "FunctionCallContent"},
            Id="k",
            PluginName="sky",
            FunctionName="now",
            Arguments=CITY,
        ),
        dotnet("tool", **{"$type": "FunctionResultContent"}, CallId="k", Result="Rain"),
    ],
}


@pytest.mark.parametrize("format", WITH_A_TOOL)
def test_every_list_gives_the_same_messages_calls_and_results(account, format):
    assert account.load(WITH_A_TOOL[format]).refusals == []
    assert account.texts == ["Be brief.", "Weather?", "", "Rain"]
    assert shown(account, "role", "tool_calls", "tool_call_id") == [
        ("system", None, None),
        ("user", None, None),
        ("assistant", [CALL], None),
        ("tool", None, "k"),
    ]
    assert len({message.session for message in account.messages}) == 1


def test_messages_that_name_their_session_keep_it(account):
    account.load({"id": "h", "messages": [said("A", "1", session="x"), said("B", 2, session=7)]})
    assert sorted(shown(account, "id", "session")) == [("1", "x"), ("2", "7")]


def test_each_line_of_conversations_is_a_session(account):
    same = {"messages": [said("Hi"), said("Hello", role="assistant")]}
    report = account.load(lines(same, same, same["messages"]))
    assert (report.added, report.sessions) == (6, 3)


def test_an_export_imports_back_unchanged(account):
    memory, user = account.memory, account.user
    parts = [{"type": "text", "text": "a\u2028b\x00"}, {"type": "thinking", "id": "kept"}]
    first = said(parts, "1", name="Zoë", timestamp="2026-03-02T01:00+09:00", metadata={"n": 1.0})
    memory.add(user, "a b", [first, said("Old", "2", items=[1], created_at="then")])
    memory.add(user, "a b", [said("New", "3")], replaces="2")
    memory.add(user, "c", [said("Half", role="assistant", interrupted=True), {"role": "user"}])
    exported = "".join(message.to_line() for message in account.messages)

    assert account.load(exported).duplicates == 5
    memory.forget_user(user)
    assert account.load(exported).added == 5
    assert "".join(message.to_line() for message in account.messages) == exported


@pytest.mark.parametrize(
    "spelling",
    [
        START,
        START * 1000,
        f"{START}000",
        "2026-03-01 17:00",
        " 2026-03-01T18:00:00.0000000+01:00 ",
        "2026-03-01 17:00:00 UTC",
        "2026/03/01 17:00",
        "01.03.2026 17:00",
        "Sun, 01 Mar 2026 17:00:00 GMT",
        "March 1, 2026 5:00 PM",
        "Sun Mar 01 2026 19:00:00 GMT+0200 (Eastern European Standard Time)",
    ],
)
def test_a_time_is_read_however_it_is_spelt(account, spelling):
    account.load([said("Hi", created_at=spelling)])
    assert account.messages[0].timestamp.timestamp() == START


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        ("01/03/2026 17:00", "its day or its month first"),
        ("March 1", "lacks its year"),
        ("1 March 2026 17:00 CST", "the zone CST"),
        ("yesterday", "is no date"),
    ],
)
def test_a_time_that_could_be_misread_is_refused_by_name(account, spelling, cause):
    report = account.load(lines(said("Good"), said("Bad", timestamp=spelling)))
    [refusal] = report.refusals
    assert account.texts == ["Good"]
    assert all(part in refusal for part in ("chat.json, line 2", spelling, cause))
