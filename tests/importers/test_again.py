"""A second import: of a later export, or of a file that release 0.1.0 has imported."""

import pytest

from longrecall import Client, import_files
from longrecall.importers import Imported
from tests.importers.samples import CLAUDE_ROOT, START, chatgpt, claude, claude_turn, saved, turn
from tests.importers.test_exports import CANVAS
from tests.importers.test_formats import WITH_A_TOOL
from tests.made_up import said

HELLO = turn("q0", "user", "Hello", at=0)
OLD = turn("q1", "user", "I live in Oslo.", at=1), turn("a1", "assistant", "Oslo is cold.", at=2)
NEW = turn("q2", "user", "I live in Bergen.", at=3), turn("a2", "assistant", "It is wet.", at=4)
BEFORE = chatgpt("c", HELLO, *OLD)
EDITED = chatgpt("c", HELLO, *NEW, left=[("q0", OLD[0]), ("q1", OLD[1])])
IN_PLACE = chatgpt("c", HELLO, NEW[0] | {"id": "q1"}, NEW[1])
CURRENT = ["Hello", "I live in Bergen.", "It is wet."]
CLAUDE = [
    claude_turn(id, sender, text, minute, parent_message_uuid=parent)
    for minute, (id, parent, sender, text) in enumerate(
        [
            ("q0", CLAUDE_ROOT, "human", "Hello"),
            ("q1", "q0", "human", "I live in Oslo."),
            ("q2", "q0", "human", "I live in Bergen."),
            ("a2", "q2", "assistant", "It is wet."),
        ]
    )
]
EXPORTS = {
    "chatgpt": (BEFORE, EDITED),
    "without the old branch": (BEFORE, chatgpt("c", HELLO, *NEW)),
    "the older one last": (EDITED, BEFORE),
    "in place": (chatgpt("c", HELLO, OLD[0], NEW[1]), IN_PLACE),
    "claude": (claude("c", *CLAUDE[:2]), claude("c", *CLAUDE)),
}


@pytest.mark.parametrize("exports", EXPORTS.values(), ids=EXPORTS)
def test_a_turn_that_was_edited_between_two_exports_is_recalled_in_its_new_wording(
    account, exports
):
    for export in exports * 2:
        assert account.load([export]).refused == 0
        found = [hit.text for hit in account.memory.search(account.user, "live Oslo Bergen")]
    assert account.current == CURRENT
    assert "I live in Bergen." in found
    assert "Oslo" not in str(found)


def test_an_edit_is_noticed_through_a_client_and_through_the_route(server, memory, tmp_path):
    with Client(server.url, key=server.key) as client:
        for export in BEFORE, EDITED:
            import_files(client, "ana", saved(tmp_path / "a.json", [export]))
            server.http.post("/v1/users/ben/import", json=[export]).raise_for_status()
    for user in "ana", "ben":
        assert [message.text for message in memory.export(user) if message.current] == CURRENT


@pytest.mark.parametrize("later", [EDITED, chatgpt("c", HELLO, *OLD, *NEW)])
def test_what_the_user_added_to_an_imported_session_stays(account, later):
    account.load([BEFORE])
    account.memory.add(account.user, "c", [said("I have a dog.")])
    assert account.load([later]).added == 2
    assert account.current[-1] == "I have a dog."


def test_a_correction_outlasts_the_next_import(account):
    account.load([BEFORE])
    account.memory.correct(account.user, "q1", content="I live in Molde.")
    assert account.load([BEFORE]).added == 0
    assert account.texts == ["Hello", "I live in Molde.", "Oslo is cold."]


@pytest.mark.parametrize("later", [EDITED, IN_PLACE])
def test_neither_wording_comes_back_once_its_session_is_deleted(account, later):
    for export in BEFORE, later:
        account.load([export])
    account.memory.forget_session(account.user, "c")
    assert [account.load([export]).added for export in (later, BEFORE)] == [0, 0]


MARKED = chatgpt(
    "c",
    turn("p", "assistant", "Hm.", at=5, metadata={"is_thinking_preamble_message": True}),
    turn("d", "assistant", CANVAS, at=9, recipient="canmore.create_textdoc"),
    turn("a", "assistant", "At six【4†source】.", at=1),
)
AS_RELEASED = [
    said(text, id, role="assistant", timestamp=START + 5)
    for id, text in [("p", "Hm."), ("a", "At six【4†source】.")]
]


def test_a_message_that_was_stored_with_its_marks_is_neither_doubled_nor_refused(account):
    account.memory.add(account.user, "c", AS_RELEASED)
    assert account.load([MARKED]) == Imported(
        added=1, duplicates=1, sessions=1, skipped={"reasoning": 1}
    )
    assert account.titles == {"c": "A chat"}


def test_a_message_that_was_deleted_with_its_marks_stays_deleted(account):
    account.memory.add(account.user, "c", AS_RELEASED)
    account.memory.forget_message(account.user, "a")
    assert account.load([MARKED]).deleted == 1
    assert "At six." not in account.texts


SEARCH = {"type": "web_search_call", "status": "completed"}
CITED = [said("When?"), SEARCH, said("At six【4†source】.", role="assistant"), said("Thanks")]


@pytest.mark.parametrize(
    ("chat", "session", "last"),
    [
        (WITH_A_TOOL["openai"], "chat-e356bbb3f458", "515d917a235740f8cfb6"),
        (WITH_A_TOOL["responses"], "chat-30570214500c", "505db5ccd1b358c65f9f"),
        (WITH_A_TOOL["anthropic"], "chat-ad66df0c0433", "12c9071f40fbcddb12e9"),
        (WITH_A_TOOL["semantic kernel, .net"], "chat-f2fa3c79d61b", "77c58e5813696b7deb02"),
        (CITED, "chat-3f4e72a3bba3", "a25d3a425de47987ab78"),
    ],
)
def test_ids_are_those_that_the_first_release_made(account, chat, session, last):
    """The last id is a hash of all before it."""
    account.load(chat)
    assert (account.messages[-1].session, account.messages[-1].id) == (session, last)
