import asyncio
from datetime import timedelta

import pytest
from hypothesis import example, given
from hypothesis import settings as examples
from hypothesis import strategies as st

from longrecall import AsyncClient, Client, errors
from longrecall.client.address import locate
from longrecall.folder import DataFolder
from tests.live import live
from tests.made_up import ids, said

NOW = "2026-03-09T12:00:00Z"
CHAT = [
    said("I'm allergic to peanuts.", "1", timestamp="2026-03-01T17:00+09:00", metadata={"a": 1}),
    said("Noted.\u2028\n" * 30_000, "2", "system", timestamp="2026-03-02T00:00Z", further=[None]),
]


@pytest.fixture
def client(server):
    with Client(server.url, server.key) as client:
        yield client


def test_a_client_answers_as_memory_does(client, memory):
    assert client.add("ana", "s", CHAT, wait=True).ids == ["1", "2"]
    assert memory.add("ana", "s", CHAT).duplicates == 2
    for verb in (
        lambda m: m.search("ana", "allergies", now=NOW, explain=True, metadata={"a": 1}),
        lambda m: m.recall("ana", "What am I allergic to?", now=NOW, budget=300),
        lambda m: m.users(),
        lambda m: m.sessions("ana", limit=1),
        lambda m: m.messages("ana", "s", after=m.messages("ana", "s", limit=1).next),
        lambda m: list(m.export("ana")),
        lambda m: m.status(),
    ):
        assert verb(client) == verb(memory)
    assert client.set_ttl("ana", "s", "2h").ttl == timedelta(hours=2)
    assert client.forget_message("ana", "2") == 1
    assert client.forget_session("ana", "s") == 1
    assert client.forget_user("ana") == 0


def test_the_async_client_has_the_same_verbs(server, memory):
    async def use():
        async with AsyncClient(server.url, server.key) as client:
            await asyncio.gather(*(client.add("ana", "s", [message]) for message in CHAT))
            assert [m async for m in client.export("ana")] == list(memory.export("ana"))
            assert ids(await client.search("ana", "peanuts")) == ["1"]
            assert (await client.keys.create("ana")).user == "ana"
            with pytest.raises(errors.Conflict):
                await client.add("ana", "s", [said("Other", "1")])

    asyncio.run(use())


def test_a_client_chats(settings, monkeypatch):
    with live(settings, monkeypatch), Client() as client:
        assert client.chat("ana", "s", "Hello", budget=500).reply == "This is reply 1."
        assert [m.text for m in client.export("ana")] == ["Hello", "This is reply 1."]


@examples(max_examples=4)
@given(st.text(st.characters(exclude_categories=["Cc", "Cs"], exclude_characters="/"), min_size=1))
@example(".")
@example("..")
@example("a?b#c;d")
@example("%2F %")
@example("a%b")
@example("{user}")
def test_an_id_reaches_the_server_as_it_is(client, memory, id):
    client.add(id, id, [said("Hello", id), said("Stays")])
    assert client.forget_message(id, id) == 1
    assert [(m.session, m.text) for m in memory.export(id)] == [(id, "Stays")]
    assert client.forget_session(id, id) == 1


def test_errors_keep_their_class_and_details(client, server):
    client.add("ana", "s", [said("word " * 50)])
    with pytest.raises(errors.OverBudget) as over:
        client.recall("ana", session="s", budget=10)
    assert over.value.facts["tokens_needed"] > 50
    with pytest.raises(errors.InvalidInput, match="session"):
        client.forget_session("ana", "")
    with pytest.raises(errors.InvalidInput, match="budgit"):
        client.recall("ana", "x", budgit=5)

    key = client.keys.create("ana", read_only=True)
    assert ids(client.keys.list("ana")) == [key.id]
    with Client(server.url, key.secret) as bound:
        with pytest.raises(errors.Forbidden):
            list(bound.export("ben"))
        client.keys.revoke(key.id)
        with pytest.raises(errors.Unauthorized):
            bound.search("ana", "x")


def test_a_client_finds_the_server_of_the_data_folder(server, settings, monkeypatch):
    monkeypatch.setenv("LONGRECALL_DATA", str(settings.data))
    with Client() as client:
        assert (client.url, client.status().users) == (server.url, 0)


def test_a_client_takes_its_variables(server, tmp_path, monkeypatch):
    monkeypatch.setenv("LONGRECALL_DATA", str(tmp_path / "none"))
    with pytest.raises(errors.Unavailable, match="longrecall serve"):
        Client(retries=0).status()
    monkeypatch.setenv("LONGRECALL_URL", server.url + "/")
    monkeypatch.setenv("LONGRECALL_API_KEY", server.key)
    with Client() as client:
        assert client.status().users == 0
    assert not (tmp_path / "none").exists()


def test_the_folders_key_is_for_this_machine_only(tmp_path):
    """Only the choice of a key is tested: nothing is sent."""
    folder = DataFolder(tmp_path)
    key = folder.ensure_admin_key()
    for url in "http://localhost:1", "http://127.0.0.1:1", "http://[::1]:1":
        assert locate(url, None, folder).key == key
    for url in "https://a.invalid", "http://127.0.0.1.invalid", "http://localhost.invalid":
        with pytest.raises(errors.Unauthorized, match="LONGRECALL_API_KEY"):
            locate(url, None, folder)
    for url in "localhost:1", "http://localhost@a.invalid", "http://localhost:x":
        with pytest.raises(errors.SetupError, match="URL"):
            locate(url, None, folder)
