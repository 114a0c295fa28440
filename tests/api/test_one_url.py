"""The proxy as a chat UI meets it: one base URL, headers, and the server's defaults."""

from contextlib import contextmanager

import openai
import pytest

from longrecall import limits
from longrecall.memory import Memory
from tests.api.leaving import give_up_on
from tests.prompt.histories import calling, result, said_in, small_talk, user
from tests.serving import serving
from tests.upstream import upstream

HI = {"messages": [user("Hi.")]}
SESSION = "/v1/users/ana/sessions/now"


@pytest.fixture
def llm():
    with upstream() as llm:
        yield llm


@pytest.fixture
def settings(settings, llm):
    return settings.model_copy(update={"llm_url": llm.url, "llm_model": "chat"})


@contextmanager
def served(settings, **changes):
    with Memory.open(settings.model_copy(update=changes)) as memory, serving(memory) as server:
        yield memory, server


def key_of(memory, **grants):
    return {"Authorization": f"Bearer {memory.keys.create('ana', **grants).secret}"}


def test_each_user_of_one_url_has_their_own_memory(memory, server, llm):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.key) as client:
        assert [model.id for model in client.models.list()] == ["chat"]
        for name, session, text in [
            ("ana", "one", "My kayak is red."),
            ("ben", "one", "Which kayak is mine?"),
            ("ana", "two", "Which kayak is mine?"),
        ]:
            headers = {"X-Longrecall-User": name, "X-Longrecall-Session": session}
            client.chat.completions.create(model="m", messages=[user(text)], extra_headers=headers)
    assert ["is red" in said_in(each["messages"]) for each in llm.requests[1:]] == [False, True]
    assert [session.id for session in memory.sessions("ana").sessions] == ["one", "two"]
    assert "ana" not in str(llm.headers[0])


def test_a_call_that_could_mix_two_users_is_refused(memory, server, llm):
    def status(*names, key=()):
        headers = [*dict(key).items(), *(("X-Longrecall-User", name) for name in names)]
        return server.http.post("/v1/chat/completions", json=HI, headers=headers).status_code

    for names in [], [""], ["{{LIBRECHAT_USER_ID}}"], ["undefined"], ["a/b"], ["ana", "ben"]:
        assert status(*names) == 400
    assert status(b"\xff") == 400
    bound = key_of(memory, llm=True)
    assert status("ben", key=bound) == 403
    assert (llm.requests, memory.status().messages) == ([], 0)
    assert status(key=bound) == status("ana", key=bound) == status("zoë".encode()) == 200
    assert [each.id for each in memory.users().users] == ["ana", "zoë"]


def test_a_named_users_calls_count_against_their_own_share(server, llm, monkeypatch):
    monkeypatch.setattr(limits, "CALLS_IN_FLIGHT", 1)
    statuses = []

    def ask(path, name):
        return server.http.post(path, json=HI, headers={"X-Longrecall-User": name}).status_code

    def answer(body):
        llm.answer = lambda body: "Hello."
        statuses.append(ask("/v1/users/ana/chat/completions", "ana"))
        statuses.append(ask("/v1/chat/completions", "ben"))
        return "Hello."

    llm.answer = answer
    assert (ask("/v1/chat/completions", "ana"), statuses) == (200, [429, 200])


def test_the_server_sets_the_headers_and_the_defaults_of_every_call(settings, llm):
    defaults = {"budget": 200, "strategy": "truncate", "user_header": "X-Who"}
    with served(settings, **defaults, session_header="X-Chat") as (memory, server):
        body, headers = {"messages": small_talk(41)}, {"x-who": "ana", "x-chat": "now"}
        answer = server.http.post("/v1/chat/completions", json=body, headers=headers)
        omitted = 41 - len(llm.requests[0]["messages"])
        assert answer.headers["x-longrecall-cut"] == f"omitted={omitted}, shortened=0"
        assert answer.headers["x-longrecall-session"] == "now"
        assert int(answer.headers["x-longrecall-tokens"]) <= 200
        assert server.http.post("/v1/users/ana/recall", json={}).json()["budget"] == 200
        assert memory.recall("ana", budget=900).budget == 900


def test_only_a_budget_cuts_and_a_header_says_so(server):
    tools = [{"type": "function", "function": {"name": "f", "description": "Finds. " * 200}}] * 45
    body = {"messages": [user("Look."), calling("a"), result("a", "line\n" * 9000)]}
    whole = server.http.post(f"{SESSION}/chat/completions", json=body | {"tools": tools})
    assert (whole.status_code, whole.headers.get("x-longrecall-cut")) == (200, None)
    body["longrecall"] = {"budget": 500}
    cut = server.http.post("/v1/users/ben/chat/completions", json=body)
    assert cut.headers["x-longrecall-cut"] == "omitted=0, shortened=1"


def test_a_query_in_the_models_url_is_kept(settings, llm):
    llm.query = "?api-version=2024-10-21"
    with served(settings, llm_url=f"{llm.url}/{llm.query}") as (_, server):
        assert server.http.post(f"{SESSION}/chat/completions", json=HI).status_code == 200


def test_a_plain_chat_that_times_out_and_is_retried_is_stored_once(memory, server, llm):
    give_up_on(server, llm, f"{SESSION}/chat", {"message": "Hi."})
    assert server.http.post(f"{SESSION}/chat", json={"message": "Hi."}).json()["reply"] == "Late."
    assert [message.text for message in memory.export("ana")] == ["Hi.", "Late."]


def test_other_calls_are_passed_on_beside_each_base_url(memory, server, llm):
    secret = memory.keys.create("ana", llm=True).secret
    for base in "/v1", "/v1/users/ana", SESSION:
        with openai.OpenAI(base_url=server.url + base, api_key=secret) as client:
            assert client.embeddings.create(model="e", input="Hi.").data[0].embedding == [0.5]
            heard = client.audio.transcriptions.create(model="w", file=("a.wav", b"\xff\x00"))
        assert (heard.text, b"\xff\x00" in llm.others[-1][2]) == ("Heard.", True)
        assert llm.headers[-1]["Content-Type"].startswith("multipart/form-data; boundary=")
        assert secret not in str(llm.headers[-1])
    assert server.http.get("/v1/files?limit=1").status_code == 200
    assert llm.others[-1] == ("GET", "/v1/files?limit=1", b"")
    assert memory.status().messages == 0


def test_neither_a_mistyped_call_nor_a_users_call_for_stored_things_is_passed_on(
    memory, server, llm
):
    bound = key_of(memory, llm=True)
    for base in "/v1", "/v1/users/ana", SESSION:
        assert server.http.get(f"{base}/files", headers=bound).status_code == 403
        assert server.http.post(f"{base}/embeddings", headers=key_of(memory)).status_code == 403
        assert server.http.delete(f"{base}/models/m").status_code == 405
        for path in (
            "recal",
            "mesages",
            "chat/completions/id",
            "models/%2e%2e/files",
            "models/a%3Fb",
        ):
            assert server.http.get(f"{base}/{path}").status_code == 404
    assert llm.headers == []


def test_a_models_id_may_hold_a_slash_but_no_other_id_may(server, llm):
    for base in "/v1", "/v1/users/ana", SESSION:
        server.http.get(f"{base}/models/meta-llama%2FLlama-3.1-8B")
        assert llm.others.pop()[:2] == ("GET", "/v1/models/meta-llama%2FLlama-3.1-8B")
        assert server.http.get(f"{base}/models/..%2Ffiles").status_code == 404
    for path in "a%2Fb/models/m", "ana/sessions/a%2Fb/models/m", "ana/sessions/models/a%2Fb":
        assert server.http.get(f"/v1/users/{path}").status_code == 422


def test_a_plain_chat_never_takes_a_message_for_an_edit(memory, server):
    for country in "France", "Spain":
        server.http.post(f"{SESSION}/chat", json={"message": f"What is the capital of {country}?"})
    assert [message.current for message in memory.export("ana")] == [True] * 4
