import io
import json
import tracemalloc
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longrecall import limits
from longrecall.importers import Imported, Importer, records
from longrecall.results import Added
from tests.importers.samples import KAYAK, chatgpt, claude, claude_turn, lines, saved, turn, zipped
from tests.made_up import said
from tests.serving import eventually

OTHER = chatgpt("c2", turn("q2", "user", "My bike is blue.", at=60))
EXPORT = {
    "conversations-000.json": [KAYAK],
    "conversations-001.json": [OTHER],
    "shared_conversations.json": [{"id": "x"}],
    "user.json": {"email": "ana@example.org"},
    "__MACOSX/._conversations-000.json": "\0\5\26",
    "chat.html": "<html>",
}
CHAT = [said("Grüß dich"), said("Hallo", role="assistant")]


def test_an_export_is_read_as_a_zip_and_as_its_folder(account):
    members = {f"export/{name}": value for name, value in EXPORT.items()}
    assert account.load_path(zipped(account.folder / "a.zip", members)) == Imported(
        added=3, sessions=2
    )
    for name, value in EXPORT.items():
        saved(account.folder / "export" / name, value)
    assert account.load_path(account.folder / "export") == Imported(duplicates=3)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("layout", [lines(*CHAT), json.dumps(CHAT, indent=2, ensure_ascii=False)])
def test_a_file_from_windows_is_the_same_file(account, layout, encoding):
    account.load(CHAT)
    path = account.folder / "chat.json"
    path.write_bytes(f"\n{layout}".replace("\n", " \r\n\r\n").encode(encoding))
    assert account.load_path(path) == Imported(duplicates=2)


def test_a_later_export_adds_only_what_is_new(account):
    account.load([KAYAK])
    turns = [node["message"] for node in reversed(KAYAK["mapping"].values()) if node["message"]]
    longer = chatgpt("c1", *turns, turn("q9", "user", "More.", at=9)) | {"title": "Renamed"}
    assert account.load([OTHER, longer], "later.json") == Imported(
        added=2, duplicates=2, sessions=2
    )


def test_a_list_without_ids_can_grow_and_repeat_itself(account):
    account.load([*CHAT, said("ok")])
    assert account.load([*CHAT, said("ok"), said("ok")]) == Imported(
        added=1, duplicates=3, sessions=1
    )


def test_two_files_without_ids_do_not_collide(account):
    account.load([*CHAT, said("One")], "a.json")
    account.load([*CHAT, said("Two")], "b.json")
    account.load([said("Three"), *CHAT], "other/a.json")
    assert len(account.messages) == 9
    assert len({message.session for message in account.messages}) == 3


def test_ids_that_repeat_in_each_conversation_lose_nothing(account):
    chats = [{"id": name, "messages": [said(name, "1"), said("ok", "2")]} for name in "abc"]
    assert account.load(chats) == Imported(added=6, sessions=3)
    assert account.load(chats[::-1]) == Imported(duplicates=6)


def test_a_bad_or_conflicting_message_costs_only_itself(account):
    account.memory.add(account.user, "s", [said("First words", "taken")])
    good = [said(f"Text {n}", str(n), session="s") for n in range(6)]
    bad = lines(said("Other words", "taken", session="s"), said("?", role="narrator"), 7)
    report = account.load(lines(*good[:3]) + bad + '{"role": "us\n' + lines(*good[3:]))
    assert (report.added, report.refused, report.unreadable) == (6, 4, [])
    causes = {4: "'taken' is taken", 5: "role", 6: "must be an object", 7: "not JSON"}
    for line, cause in causes.items():
        assert any(f"line {line}: " in each and cause in each for each in report.refusals)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b'[\n {"role": "user" "content": "a"}]', "line 2, column 18: not JSON"),
        (b'[{"role": "user", "content": "a"', "ends too early"),
        (b"role,content\nuser,hi\n", "line 1, column 1: not JSON"),
        ('[{"role": "user", "content": "é"}]'.encode("cp1252"), "not UTF-8"),
        (b'{"email": "ana@example.org"}', "holds no chat messages"),
        (b"\n", "is empty"),
        (b"[" * 100_000, "too deep"),
        (b"PK\3\4 cut off", "zip cannot be unpacked"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_and_the_next_is_read(account, content, complaint):
    (bad := account.folder / "bad.json").write_bytes(content)
    report = account.load_path(bad, saved(account.folder / "good.json", CHAT))
    [fault] = report.unreadable
    assert str(bad) in fault
    assert complaint in fault
    assert report.added == 2


def test_what_comes_before_a_break_is_stored(account):
    report = account.load(json.dumps([KAYAK, OTHER])[:-30])
    assert (report.added, len(report.unreadable)) == (2, 1)


def test_a_missing_file_is_named(account):
    [fault] = account.load_path(account.folder / "gone.json").unreadable
    assert "gone.json: No such file" in fault


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)


@given(st.lists(VALUES, max_size=5), st.integers(1, 40), st.sampled_from([None, 1]))
def test_records_are_what_json_reads_wherever_the_window_ends(values, chunk, indent):
    file = io.BufferedReader(io.BytesIO(json.dumps(values, indent=indent).encode()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_CHUNK", chunk)
        assert [record.value for record in records.records(file, "f", Imported())] == values


@pytest.mark.parametrize(
    "shape",
    [
        '{"messages": [%s], "session": "s"}',
        "[%s]",
        "[[%s]]",
        '{"conversations": [{"messages": [%s]}]}',
    ],
)
def test_a_large_file_is_never_held_whole(tmp_path, shape):
    path = saved(tmp_path / "large.json", shape % ",".join([json.dumps(said("z" * 20_000))] * 2000))
    importer = Importer(lambda session, batch, **options: Added(ids=[], duplicates=0))
    tracemalloc.start()
    importer.read_path(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert importer.report == Imported(added=2000, sessions=1)
    assert peak < path.stat().st_size / 3


BRANCHED = chatgpt(
    "c3",
    turn("q3", "user", 'Say "[{,\\" 😀', at=0),
    turn("a3", "assistant", "Kept.", at=2),
    left=[("q3", turn("a0", "assistant", "Regenerated.", at=1))],
)
CLAUDE = claude(
    "c4",
    claude_turn("q4", "human", "Hello", 0),
    claude_turn("a5", "assistant", "Regenerated.", 1, parent_message_uuid="q4"),
    claude_turn("a4", "assistant", "Kept too.", 2, parent_message_uuid="q4"),
)


@pytest.mark.parametrize("chunk", [1, 7, 50])
def test_a_long_conversation_is_read_in_pieces_to_the_same_messages(account, monkeypatch, chunk):
    export = {"conversations": [BRANCHED, CLAUDE, {"messages": CHAT, "session": "s"}]}
    whole = account.load(export)
    assert (whole.added, sum(whole.skipped.values())) == (6, 2)
    monkeypatch.setattr(records, "_CHUNK", chunk)
    monkeypatch.setattr(records, "_WHOLE_OBJECT", 20)
    assert account.load(export) == Imported(duplicates=6, skipped=whole.skipped)


@pytest.mark.parametrize(
    ("start", "item", "count", "end", "complaint"),
    [
        ('[{"a": [', "[],", 2**22, "[]]}]", "500,000 JSON values"),
        ('[{"mapping": {"n": {"message": [', "{},", 2**22, "{}]}}}]", "500,000 JSON values"),
        ("[{", '"a": [' + "0," * 1000 + "0],", 900, '"b": 0}]', "500,000 JSON values"),
        ('[{"content": "', "a", 60 * 2**20, '"}]', "over 32 MiB"),
        ("[{", '"a": 0,', 2**20, '"b": 0}]', "over 1,000 fields"),
        ("[", "0,", 2**22, "0]", "too short"),
        ("[[", "[],", 2**22, "[]]]", "too short"),
        ("", "{\n", 2**11, "", "too short"),
    ],
    ids=range(8),
)
def test_an_oversized_record_is_refused_before_it_is_built(
    account, start, item, count, end, complaint
):
    path = zipped(account.folder / "a.zip", {"a.json": start + item * count + end})
    # The memory's background work on an earlier test's messages would be counted too.
    eventually(lambda: not (status := account.memory.status()).pending and not status.erasing)
    tracemalloc.start()
    report = account.load_path(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert complaint in report.unreadable[0]
    assert peak < 50 * 2**20


def test_a_tree_of_too_many_messages_costs_only_itself(account, monkeypatch):
    monkeypatch.setattr(limits, "TREE_MESSAGES", 2)
    report = account.load([BRANCHED, CLAUDE, OTHER])
    assert (report.added, report.refused) == (1, 2)
    assert all("over 2 messages" in refusal for refusal in report.refusals)


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_that_cannot_be_unpacked_piece_by_piece_is_refused(account, method):
    with zipfile.ZipFile(path := account.folder / "a.zip", "w", method) as archive:
        archive.writestr("chat.json", json.dumps(CHAT))
    [fault] = account.load_path(path).unreadable
    assert "Unpack it and import the folder" in fault


def test_a_zip_with_an_oversized_directory_is_refused(account):
    members = {f"{number}{'n' * 60_000}.json": "" for number in range(150)}
    [fault] = account.load_path(zipped(account.folder / "a.zip", members)).unreadable
    assert "too many files" in fault
