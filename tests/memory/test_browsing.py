import pytest

from longrecall import Client, import_files
from longrecall.errors import InvalidInput, NotFound
from tests.made_up import files_holding, ids, said

TITLED = [
    said("Which trains run at night?", "q", longrecall_title="Trip to Zagreb"),
    said("There is one at ten.", "a", "assistant"),
]


@pytest.fixture
def client(server):
    with Client(server.url, server.key) as client:
        yield client


def test_any_page_of_a_session_leads_to_the_pages_beside_it(client, any_database):
    everything = [str(n) for n in range(11)]
    client.add("ana", "s", [said("Hello", id, superseded=id == "3") for id in everything])
    for number, id in enumerate(everything):
        page = first = client.messages("ana", "s", around=id, limit=5)
        start = min(max(number - 2, 0), 6)
        seen = ids(page.messages)
        assert seen == everything[start : start + 5]
        while page.next:
            seen += ids((page := client.messages("ana", "s", after=page.next, limit=4)).messages)
        while first.previous:
            first = client.messages("ana", "s", before=first.previous, limit=4)
            seen = ids(first.messages) + seen
        assert seen == everything
    last = client.messages("ana", "s", last=True, limit=2)
    assert (ids(last.messages), last.next) == (["9", "10"], None)
    assert client.message("ana", "3").session == "s"
    for elsewhere in (
        lambda: client.messages("ana", "other", around="3"),
        lambda: client.message("ben", "3"),
    ):
        with pytest.raises(NotFound):
            elsewhere()
    with pytest.raises(InvalidInput, match="only one"):
        client.messages("ana", "s", around="3", last=True)


def test_sessions_and_users_are_filtered_and_ordered(client, any_database):
    for session, day in ("b", 3), ("a b", 1), ("c", 2):
        client.add("Ana", session, [said("Hi", timestamp=f"2026-03-0{day}T00:00Z")])
    client.add("ben", "s", [said("Hi")])
    client.set_title("Ana", "a b", "Café in Zürich")
    first = client.sessions("Ana", order="recent", limit=2)
    rest = client.sessions("Ana", order="recent", after=first.next)
    assert ids(first.sessions + rest.sessions) == ["b", "c", "a b"]
    assert ids(client.sessions("Ana", query="ZURICH cafe").sessions) == ["a b"]
    assert ids(client.sessions("Ana", query="b").sessions) == ["a b", "b"]
    assert ids(client.users(query="an").users) == ["Ana"]


def test_a_change_to_a_session_leaves_alone_what_it_does_not_name(server, memory):
    memory.add("ana", "s", TITLED)

    def change(**fields):
        session = server.http.patch("/v1/users/ana/sessions/s", json=fields).json()
        return session["title"], session["ttl"]

    assert change(ttl="2h") == ("Trip to Zagreb", "2h")
    assert change(title="Night trains") == ("Night trains", "2h")
    assert change(title=None, ttl=None) == (None, None)
    assert server.http.patch("/v1/users/ana/sessions/t", json={"title": "x"}).status_code == 404


def test_an_import_keeps_titles_but_never_undoes_a_renaming(memory, any_database, tmp_path):
    memory.add("ana", "s", TITLED)
    file = tmp_path / "ana.jsonl"
    file.write_text("".join(message.to_line() for message in memory.export("ana")))
    assert import_files(memory, "ben", file).added == 2
    assert list(memory.export("ben")) == list(memory.export("ana"))
    assert memory.session("ben", "s").title == "Trip to Zagreb"
    for title in "Night trains", None:
        memory.set_title("ben", "s", title)
        assert import_files(memory, "ben", file).duplicates == 2
        assert [m.longrecall_title for m in memory.export("ben")] == [title, None]


@pytest.mark.embedded
def test_a_title_is_erased_with_its_session_or_by_a_new_one(memory):
    for session in "renamed", "erased", "emptied":
        memory.add("ana", session, [said("Hi", session, longrecall_title="Trip to Zagreb")])
    memory.set_title("ana", "renamed", "Trip")
    memory.forget_session("ana", "erased")
    memory.forget_message("ana", "emptied")
    memory.close()
    assert files_holding(memory.settings.data, "Zagreb") == []


def test_a_session_is_recalled_by_the_words_of_its_title(memory, any_database):
    memory.add("ana", "s", TITLED)
    for number in range(4):
        chatter = [said(f"How do I bake loaf number {number}{n}?") for n in range(10)]
        memory.add("ana", f"other{number}", chatter, wait=True)
    assert ids(memory.search("ana", "Zagreb", top_k=2)) in (["q", "a"], ["a", "q"])
    assert "q" in ids(memory.recall("ana", "What did I ask about Zagreb?").recalled)
    assert memory.search("ana", "Zagreb", metadata={"app": "other"}) == []
    memory.set_title("ana", "s", "Xylophones")
    assert memory.search("ana", "xylophone")[0].session == "s"
    assert "q" not in ids(memory.recall("ana", "What did I ask about Zagreb?").recalled)
