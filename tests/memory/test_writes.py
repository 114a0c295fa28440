import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from longrecall import limits
from longrecall.errors import Conflict, InvalidInput, NotFound, Overloaded
from longrecall.log import passages
from longrecall.memory import Memory
from longrecall.results import Progress
from longrecall_embeddings import ModelError
from tests.made_up import ids, said
from tests.serving import eventually

pytestmark = pytest.mark.usefixtures("any_database")

CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "QUJD" * 5000}}


def as_sent(message):
    return message.model_dump(mode="json", exclude_unset=True, exclude={"session"})


def test_every_kind_of_message_comes_back_as_it_was_sent(memory):
    sent = [
        said("Be brief.", role="system"),
        said("Use metric units.", role="developer"),
        said(" Hi\r\n", name="Zoë O'Neil", metadata={"b": [1, 2.5, None], "a": {"n": 2**70}}),
        said([{"type": "text", "text": "my red kayak"}, IMAGE]),
        said(None, role="assistant", tool_calls=[CALL], refusal=None, annotations=[]),
        said("12°C", role="tool", tool_call_id="c1"),
        said("a\x00b <|endoftext|>", name="a\x00"),
        said(""),
    ]
    sent = [
        m | {"id": str(n), "timestamp": "2026-03-02T01:00:00+09:00"} for n, m in enumerate(sent)
    ]
    memory.add("ana", "s", sent, wait=True)
    assert [as_sent(message) for message in memory.messages("ana", "s").messages] == sent
    assert [as_sent(message) for message in memory.export("ana")] == sent
    assert memory.search("ana", "kayak")[0].text == "my red kayak"
    assert {hit.id for hit in memory.search("ana", "brief metric units")} == {"2", "3", "6"}
    assert ids(memory.search("ana", "12", roles=["tool"])) == ["5"]


def test_users_whose_ids_look_alike_see_only_their_own(memory):
    users = ["kim_o", "kim-o", "Kim_O", "kim_o2", "*", "%", "kim@example.org", "kim_o "]
    for number, user in enumerate(users):
        memory.add(user, "main", [said(f"My locker is number {number}0.", "m")], wait=True)
    for number, user in enumerate(users):
        own = f"My locker is number {number}0."
        assert [hit.text for hit in memory.search(user, "locker")] == [own]
        assert [message.text for message in memory.export(user)] == [own]
        assert memory.recall(user, session="main").messages == [said(own)]
        assert memory.forget_user(user) == 1
        assert set(ids(memory.users().users)) == set(users[number + 1 :])


def test_one_id_posted_twice_at_once_is_one_message(memory):
    with ThreadPoolExecutor(8) as threads:
        added = list(threads.map(lambda _: memory.add("ana", "s", [said("hi", "m")]), range(8)))
    assert sum(each.duplicates for each in added) == 7
    assert ids(memory.export("ana")) == ["m"]


def test_equal_texts_under_different_ids_are_two_messages(memory):
    memory.add("ana", "s", [said("ok"), said("ok")])
    assert len(set(ids(memory.export("ana")))) == 2


@pytest.mark.parametrize(
    ("session", "message"),
    [
        ("s", said("other", "m", timestamp=10)),
        ("t", said("hi", "m", timestamp=10)),
        ("s", said("hi", "m", timestamp=11)),
        ("s", said("hi", "m", timestamp=10, metadata={"a": 1})),
    ],
)
def test_an_id_that_is_taken_stores_none_of_the_batch(memory, session, message):
    memory.add("ana", "s", [said("hi", "m", timestamp=10)])
    with pytest.raises(Conflict, match="'m'"):
        memory.add("ana", session, [said("new"), message])
    assert ids(memory.export("ana")) == ["m"]
    assert ids(memory.sessions("ana").sessions) == ["s"]


def test_a_timestamp_that_the_server_set_does_not_make_a_conflict(memory):
    memory.add("ana", "s", [said("hi", "a"), said("hi", "b", timestamp=10)])
    again = [said("hi", "a", timestamp=10), said("hi", "b", name=None), said("hi", "a")]
    assert memory.add("ana", "s", again).duplicates == 3


def test_messages_with_one_timestamp_keep_their_order_after_a_restart(settings):
    order = [str(number) for number in range(1, 31)]
    with Memory.open(settings) as memory:
        for batch in order[:10], order[10:11], order[11:]:
            memory.add("ana", "s", [said("x", id, timestamp=1e9) for id in batch])
    with Memory.open(settings) as memory:
        assert ids(memory.messages("ana", "s").messages) == order


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles"])
def test_order_does_not_depend_on_the_servers_clock(memory, monkeypatch, zone):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        stamps = {"c": "2026-03-01T17:00Z", "b": "2026-03-01T16:30", "a": "2026-03-02T01:00+09:00"}
        memory.add("ana", "s", [said("x", id, timestamp=stamp) for id, stamp in stamps.items()])
        assert ids(memory.export("ana")) == ["a", "b", "c"]
    time.tzset()


def test_a_late_message_becomes_the_neighbour_of_those_around_its_time(memory):
    for second in 1, 9, 5, 3, 7:
        memory.add("ana", "s", [said(f"at {second}", timestamp=second)])
    with memory.log.read() as db:
        ending = passages.ending(db, memory.user_row("ana"), "s", 9)
    assert [passage.text for passage in ending] == [f"at {n}" for n in (9, 7, 5, 3, 1)]
    assert [passage.previous for passage in ending] == [*ids(ending[1:]), None]


def test_one_write_with_the_clock_ahead_does_not_date_the_later_ones(memory, clock):
    clock(87_600)
    memory.add("ana", "s", [said("Early", "a")])
    clock(-87_600)
    memory.add("ana", "s", [said("Later", "b")])
    memory.add("ana", "other", [said("Elsewhere", "c")])
    now = datetime.now(UTC)
    assert {m.id for m in memory.export("ana") if m.timestamp <= now} == {"b", "c"}
    assert memory.recall("ana", session="s").recent == ["a", "b"]


def test_the_newest_turn_is_the_one_just_written_after_one_dated_ahead(memory):
    memory.add("ana", "s", [said("x", "a", timestamp="2026-01-01")])
    memory.add("ana", "s", [said("x", "b", timestamp="2099-01-01")])
    memory.add("ana", "s", [said("x", "c", timestamp="2026-01-02")])
    memory.add("ana", "s", [said("x", "d")])
    memory.add("ana", "s", [said("x", "e", timestamp=time.time() - 1)])
    memory.add("ana", "s", [said("x", "history", timestamp="2020-01-01")])
    stored = memory.messages("ana", "s").messages
    assert ids(stored) == ["history", "a", "b", "c", "d", "e"]
    assert [message.timestamp.year for message in stored[:4]] == [2020, 2026, 2099, 2026]
    assert memory.recall("ana", session="s", recent=1).recent == ["e"]


def test_paging_has_no_gap_and_no_repeat_while_writes_go_on(memory):
    memory.add("ana", "s", [said("x", f"m{number}") for number in range(45)])
    seen, after, late = [], None, 45
    while True:
        page = memory.messages("ana", "s", limit=20, after=after)
        seen += ids(page.messages)
        if (after := page.next) is None:
            break
        memory.add("ana", "s", [said("x", f"m{late}")])
        memory.forget_message("ana", seen[-1])
        late += 1
    assert seen == [f"m{number}" for number in range(late)]


def test_users_and_sessions_are_paged(memory):
    names = ["B", "a", "a b&c=+", "é", "我"]
    for name in names:
        memory.add(name, "s", [said("x")])
        memory.add("a", name, [said("x")])
    first, sessions = memory.users(limit=3), memory.sessions("a", limit=3)
    rest = memory.users(limit=2, after=first.next)
    assert (ids(first.users + rest.users), rest.next) == (names, None)
    assert ids(memory.sessions("a", after=sessions.next).sessions) == ["s", "é", "我"]
    with pytest.raises(InvalidInput, match="cursor"):
        memory.messages("a", "s", after=first.next)


def test_an_edit_supersedes_the_rest_of_its_session(memory):
    turns = [said("Hello", "a"), said("Book Lisbon", "b"), said("Lisbon booked", "c", "assistant")]
    memory.add("ana", "s", turns, wait=True)
    memory.add("ana", "other", [said("Lisbon is hilly", "d")])
    for _ in range(2):
        memory.add("ana", "s", [said("Book Porto", "e")], replaces="b")
    assert {m.id for m in memory.export("ana") if m.superseded} == {"b", "c"}
    assert set(ids(memory.search("ana", "Lisbon Porto", top_k=9))) <= {"a", "d", "e"}
    assert memory.recall("ana", session="s").recent == ["a", "e"]
    with pytest.raises(NotFound, match="'d'"):
        memory.add("ana", "s", [said("x")], replaces="d")


@pytest.mark.parametrize("text", [" " * 2**20, "z" * 2**20, "", "\x00"], ids=range(4))
def test_odd_text_is_stored_and_spoils_nothing_later(memory, text):
    memory.add("ana", "s", [said(text, "odd")])
    memory.add("ana", "s", [said("The boiler was serviced in May.", "boiler")], wait=True)
    assert memory.search("ana", "boiler")[0].id == "boiler"
    assert memory.recall("ana", text, session="s", budget=500).tokens <= 500
    assert next(memory.export("ana")).text == text


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (said("half \ud83d"), "surrogate"),
        (said("x", name="\ud83d"), "name"),
        (said("x", extra="\ud83d"), "surrogate"),
        (said("x", extra=float("inf")), "JSON"),
        (said("x", role="bot"), "role"),
        (said("x", role="tool"), "tool_call_id"),
        (said([{"type": "text"}]), "text"),
        (said(7), "content"),
        (said("z" * (limits.TEXT_CHARACTERS + 1)), "split"),
    ],
)
def test_a_bad_message_is_named_and_nothing_is_stored(memory, message, cause):
    with pytest.raises(InvalidInput, match=rf"messages\.1.*{cause}"):
        memory.add("ana", "s", [said("fine"), message])
    assert memory.users().users == []


def test_a_message_is_found_by_its_words_before_it_is_embedded(settings, stalled_model):
    with Memory.open(settings) as memory, stalled_model():
        memory.add("ana", "s", [said("The spare key is under the gnome.", "key"), said("Hello")])
        assert memory.search("ana", "gnome")[0].id == "key"
        assert memory.recall("ana", "gnome").pending == memory.status().pending == 2


def test_a_message_that_the_model_fails_on_is_kept_and_tried_again(settings, encoder, monkeypatch):
    def failing(texts):
        if any("gnome" in text for text in texts):
            raise ModelError("no")
        return type(encoder).encode_passages(encoder, texts)

    with monkeypatch.context() as patch, Memory.open(settings) as memory:
        patch.setitem(vars(encoder), "encode_passages", failing)
        batch = [said("I play the cello.", "a"), said("A gnome.", "b"), said("It rains.", "c")]
        memory.add("ana", "s", batch, wait=True)
        assert (memory.status().pending, memory.status().failed) == (0, 1)
        assert memory.search("ana", "gnome")[0].id == "b"
        assert memory.progress("ana") == Progress(messages=3, pending=0, failed=1)
        assert memory.progress("ben") == Progress(messages=0, pending=0, failed=0)
    with Memory.open(settings) as memory:
        eventually(lambda: memory.recall("ana", "gnome").pending == 0)
        assert memory.status().failed == 0


def test_one_users_bulk_load_does_not_hold_up_live_messages(memory, encoder, stalled_model):
    embedded = []

    def noting(texts):
        embedded.extend(texts)
        return type(encoder).encode_passages(encoder, texts)

    with stalled_model(then=noting):
        memory.add("bulk", "old", [said(f"Line {number} of an archive.") for number in range(500)])
        memory.add("ana", "s", [said("Hello")])
        memory.add("ben", "s", [said(f"Note {number}") for number in range(17)])
        memory.add("bulk", "live", [said("Good morning")])
    eventually(lambda: not memory.status().pending)
    assert {"Hello", "Note 0", "Good morning"} <= set(embedded[:400])


def test_a_backlog_past_its_limit_is_refused_for_that_user_only(memory, stalled_model, monkeypatch):
    monkeypatch.setattr(limits, "BACKLOG_MESSAGES", 2)
    with stalled_model():
        memory.add("ana", "s", [said("a"), said("b")])
        with pytest.raises(Overloaded, match="waiting to be embedded"):
            memory.add("ana", "s", [said("c")])
        memory.add("ben", "s", [said("c")])
    assert memory.status().messages == 3


def test_eight_writers_and_a_reader_lose_nothing(memory):
    def write(thread):
        for number in range(100):
            memory.add("ana", f"s{thread % 3}", [said(f"Parcel {thread}-{number} has shipped.")])

    with ThreadPoolExecutor(8) as threads:
        writers = [threads.submit(write, thread) for thread in range(8)]
        while not all(writer.done() for writer in writers):
            assert memory.recall("ana", "parcel", budget=300).tokens <= 300
    assert [writer.exception() for writer in writers] == [None] * 8
    assert len(set(ids(memory.export("ana")))) == 800
    assert len(memory.search("ana", "parcel shipped", top_k=1000)) == 800


def test_filters_hold_for_hits_and_for_their_neighbours(memory):
    for day in range(1, 6):
        stamp, metadata = f"2026-03-0{day}", {"day": day, "odd": bool(day % 2)}
        role = "user" if day < 5 else "assistant"
        note = said(f"Tea, day {day}", str(day), role, timestamp=stamp, metadata=metadata)
        memory.add("ana", "early" if day < 4 else "late", [note])

    def found(**filters):
        return "".join(sorted(ids(memory.search("ana", "tea", **filters))))

    assert found(since="2026-03-02", until="2026-03-04") == "234"
    assert found(metadata={"odd": True}) == "135"
    assert found(metadata={"odd": True, "day": 3.0}) == "3"
    assert found(metadata={"day": True}) == ""
    assert found(session="late", scope="session") == "45"
    assert found(roles=["assistant"]) == "5"
