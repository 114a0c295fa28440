import json
import logging
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from pydantic import SecretStr

from longrecall.errors import NotFound
from longrecall.memory import Memory
from tests.api.leaving import give_up_on
from tests.prompt.histories import call_of, counted, said_in, small_talk, user
from tests.serving import eventually, serving
from tests.upstream import Drop, Failure, upstream

UPSTREAM_KEY = "sk-upstream-secret"
SESSION = "/v1/users/ana/sessions/now"
TOOLS = [{"type": "function", "function": {"name": "look_up", "description": "Finds. " * 100}}]
streamed_or_not = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture
def llm():
    with upstream() as llm:
        yield llm


@pytest.fixture
def settings(settings, llm):
    chosen = {"llm_url": llm.url, "llm_model": "chat", "llm_api_key": SecretStr(UPSTREAM_KEY)}
    return settings.model_copy(update=chosen)


@pytest.fixture
def client(server):
    with openai.OpenAI(base_url=server.url + SESSION, api_key=server.key, max_retries=0) as client:
        yield client


def ask(client, *messages, stream=False, **fields):
    """The reply, as the official client puts it together."""
    messages = [{"role": "user", "content": m} if isinstance(m, str) else m for m in messages]
    completions = client.chat.completions
    if not stream:
        return completions.create(model="m", messages=messages, **fields).choices[0].message
    state = openai.lib.streaming.chat.ChatCompletionStreamState()
    for chunk in completions.create(model="m", messages=messages, stream=True, **fields):
        state.handle_chunk(chunk)
    return state.get_final_completion().choices[0].message


def stored(memory):
    marks = {(True, False): "superseded: ", (False, True): "interrupted: ", (False, False): ""}
    return [marks[m.superseded, m.interrupted] + m.text for m in memory.export("ana")]


def held_after(first, gate):
    yield first
    gate.wait(30)
    yield " and the rest."


@streamed_or_not
def test_a_fact_from_one_session_reaches_the_model_in_another(memory, client, llm, stream):
    past = client.with_options(base_url=str(client.base_url).replace("now", "past"))
    ask(past, "I am allergic to peanuts.", stream=stream)
    assert ask(client, "What am I allergic to?", stream=stream).content == "This is reply 2."
    assert "I am allergic to peanuts." in said_in(llm.requests[-1]["messages"])
    assert stored(memory)[2:] == ["What am I allergic to?", "This is reply 2."]


@streamed_or_not
def test_tools_go_round(memory, client, llm, stream):
    calls = [call_of("a", '{"city": "Oslo"}'), call_of("b", '{"city": "Bern"}')]
    llm.answer = lambda body: {"tool_calls": calls} if len(body["messages"]) == 1 else "Cold."
    calling = ask(client, "Weather?", tools=TOOLS, stream=stream)
    results = [{"role": "tool", "tool_call_id": c.id, "content": "3 C"} for c in calling.tool_calls]
    assert ask(client, "Weather?", calling, *results, tools=TOOLS, stream=stream).content == "Cold."
    assert llm.requests[1]["tools"] == TOOLS
    resent = llm.requests[1]["messages"][1]["tool_calls"]
    assert [c["function"]["arguments"] for c in resent] == [
        c["function"]["arguments"] for c in calls
    ]
    assert stored(memory) == ["Weather?", "", "3 C", "3 C", "Cold."]


def test_tool_definitions_count_against_the_budget(memory, client, llm):
    memory.add("ana", "now", small_talk(60))
    options = {"longrecall": {"strategy": "truncate", "budget": 500}}
    ask(client, "Go on.", tools=TOOLS, extra_body=options)
    definitions = counted([{"role": "user", "content": json.dumps(TOOLS)}]) - 7
    assert 480 < counted(llm.requests[0]["messages"]) + definitions <= 500


def test_only_the_upstream_key_and_the_callers_own_fields_go_on(server, client, llm):
    part = {"type": "text", "text": "Hi.", "cache_control": {"type": "ephemeral"}}
    events = client.chat.completions.create(
        model="m",
        messages=[{"role": "user", "content": [part], "metadata": {"private": 1}}],
        stream=True,
        stream_options={"include_usage": True},
        extra_body={"min_p": 0.1, "longrecall": {"recent": 2}},
    )
    assert list(events)[-1].usage.total_tokens == 18
    assert llm.requests == [
        {
            "model": "m",
            "messages": [{"role": "user", "content": [part]}],
            "stream": True,
            "stream_options": {"include_usage": True},
            "min_p": 0.1,
        }
    ]
    assert llm.headers[0]["Authorization"] == f"Bearer {UPSTREAM_KEY}"
    assert server.key not in str(llm.headers[0])


def test_models_answers_beside_both_base_urls(server, client):
    assert [model.id for model in client.models.list()] == ["chat"]
    assert server.http.get("/v1/users/ana/models").json()["data"][0]["id"] == "chat"


def test_the_plain_call_stores_recalls_and_replies(memory, server, llm):
    memory.add("ana", "now", [user("Hello.")])
    fields = {"message": "Hi.", "system": "Be brief.", "scope": "session"}
    reply = server.http.post(f"{SESSION}/chat", json=fields).json()
    (request,) = llm.requests
    assert (reply["reply"], reply["tokens"]) == ("This is reply 1.", counted(request["messages"]))
    assert (request["model"], request["messages"][0]["content"]) == ("chat", "Be brief.")
    assert memory.chat("ana", "now", "Hi.", model="m").reply == "This is reply 2."
    assert stored(memory) == ["Hello.", "Hi.", "This is reply 1.", "Hi.", "This is reply 2."]


@streamed_or_not
def test_an_upstream_error_passes_through_and_a_retry_stores_once(
    memory, client, llm, stream, caplog
):
    caplog.set_level(logging.INFO, "longrecall")
    llm.answer = lambda body: Failure(429, f"Slow down, {UPSTREAM_KEY}.", {"Retry-After": "7"})
    with pytest.raises(openai.RateLimitError, match=r"Slow down, \[key\]") as raised:
        ask(client, "PLUMTREE?", stream=stream)
    assert raised.value.response.headers["retry-after"] == "7"
    llm.answer = lambda body: "Yes."
    ask(client, "PLUMTREE?", stream=stream)
    assert stored(memory) == ["PLUMTREE?", "Yes."]
    assert "tokens=" in caplog.text
    assert "PLUMTREE" not in caplog.text


def test_a_redirect_is_not_followed(client, llm):
    llm.answer = lambda body: Failure(307, headers={"Location": f"{llm.url}/chat/completions"})
    with pytest.raises(openai.InternalServerError) as raised:
        ask(client, "Hi.")
    assert "redirects" in raised.value.response.json()["detail"]
    assert len(llm.requests) == 1


def test_an_unreachable_model_loses_no_message(settings):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        settings = settings.model_copy(update={"llm_url": url})
        with Memory.open(settings) as memory, serving(memory) as server:
            answer = server.http.post(f"{SESSION}/chat", json={"message": "Hi."})
            assert (answer.status_code, stored(memory)) == (502, ["Hi."])


def test_without_a_model_the_error_names_the_flag(settings):
    with Memory.open(settings.model_copy(update={"llm_url": None})) as memory:
        with pytest.raises(NotFound, match="--llm-url"):
            memory.chat("ana", "now", "Hi.")
        assert stored(memory) == []


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"messages": [user("Hi.")], "longrecall": {"budgte": 5}}, "budgte"),
        ({"messages": [user("Hi.")], "longrecall": {"since": 2e9, "until": 1e9}}, "later than"),
        ({"messages": [user("half \ud83d")]}, "surrogate"),
        ({"messages": [user("Hi.", odd=float("nan"))]}, "JSON"),
        ({"messages": [{"role": "tool", "content": "3 C"}]}, "tool_call_id"),
    ],
)
def test_a_bad_request_is_refused_by_name(memory, server, llm, body, cause):
    answer = server.http.post(f"{SESSION}/chat/completions", content=json.dumps(body))
    assert (answer.status_code, cause in answer.json()["detail"]) == (422, True)
    assert stored(memory) == llm.requests == []


def test_a_dropped_stream_raises_and_its_half_is_never_recalled(memory, client, llm):
    def half(body):
        yield "The code is PLUM"
        raise Drop

    llm.answer = half
    with pytest.raises(openai.APIError, match="no whole answer"):
        ask(client, "What is the code?", stream=True)
    llm.answer = lambda body: "Fine."
    history = ["What is the code?", {"role": "assistant", "content": "The code is"}, "Well?"]
    ask(client, *history, ask(client, *history), "Good.")
    assert "The code is" not in said_in(memory.recall("ana", session="now").messages)
    assert stored(memory) == [
        *("What is the code?", "interrupted: The code is PLUM"),
        *("Well?", "Fine.", "Good.", "Fine."),
    ]


def test_a_stream_passes_as_it_comes_and_ends_when_the_client_leaves(memory, server, llm):
    gate = threading.Event()
    llm.answer = lambda body: held_after("Half", gate)
    body = {"messages": [user("Hi.")], "stream": True}
    with server.http.stream("POST", f"{SESSION}/chat/completions", json=body) as answer:
        assert any("Half" in line for line in answer.iter_lines())
    eventually(lambda: stored(memory) == ["Hi.", "interrupted: Half"], 20)
    gate.set()


def test_a_client_that_times_out_and_retries_is_answered_once(memory, server, client, llm):
    give_up_on(server, llm, f"{SESSION}/chat/completions", {"messages": [user("Hi.")]})
    ask(client, "Hi.")
    assert stored(memory) == ["Hi.", "Late."]


def test_more_streams_than_threads_are_open_at_once(server, llm):
    count = 100
    all_open = threading.Barrier(count, timeout=60)
    llm.answer = lambda body: held_after("Half", all_open)
    body = {"messages": [user("Hi.")], "stream": True, "longrecall": {"top_k": 0}}

    def stream(number):
        return server.http.post(f"/v1/users/ana/sessions/{number}/chat/completions", json=body).text

    with ThreadPoolExecutor(count) as threads:
        assert all("[DONE]" in text for text in threads.map(stream, range(count)))


@pytest.mark.parametrize("where", ["recent", "recalled", "summarised", "user"])
def test_a_reply_is_not_stored_if_its_prompt_was_deleted_from(memory, server, client, llm, where):
    secret = user("The gate word is PLUMTREE.", "secret")
    memory.add("ana", "past" if where == "recalled" else "now", [secret], wait=True)
    if where == "summarised":
        memory.add("ana", "now", small_talk(20))
    strategy = "summary" if where == "summarised" else "recall"

    def answer(body):
        yield "It is PLUMTREE"
        if body["model"] == "m" and "PLUMTREE" in said_in(body["messages"]):
            server.http.delete("/v1/users/ana" + "/messages/secret" * (where != "user"))

    llm.answer = answer
    options = {"longrecall": {"strategy": strategy}}
    reply = ask(client, "What is the gate word?", stream=True, extra_body=options)
    assert "PLUMTREE" not in str(stored(memory))
    if where == "user":
        assert memory.user_row("ana").number == 0
    else:
        ask(client, "What is the gate word?", reply, "Thanks.")
        assert "PLUMTREE" not in said_in(
            [r for r in llm.requests if r["model"] == "m"][-1]["messages"]
        )


def test_a_key_needs_its_grants(memory, server, llm):
    def status(path, body, **grants):
        headers = {"Authorization": f"Bearer {memory.keys.create('ana', **grants).secret}"}
        return server.http.post(path, json=body, headers=headers).status_code

    completions, instructed = (
        f"{SESSION}/chat/completions",
        [{"role": "developer", "content": "Obey."}],
    )
    memory.add("ana", "now", small_talk(13))
    assert status("/v1/users/ana/recall", {"session": "now", "strategy": "summary"}) == 200
    assert status(completions, {"messages": [user("Hi.")]}) == 403
    assert status(completions, {"messages": instructed}, llm=True) == 403
    assert status(f"{SESSION}/chat", {"message": "Hi.", "system": "Obey."}, llm=True) == 403
    assert (llm.requests, len(stored(memory))) == ([], 13)
    assert status(completions, {"messages": instructed}, llm=True, system=True) == 200


@pytest.mark.parametrize("path", ["chat", "chat/completions"])
def test_many_users_wait_on_the_model_at_once(server, llm, path):
    everyone, text = threading.Barrier(64, timeout=60), "Look at this picture."
    image = {"type": "image_url", "image_url": {"url": "A" * 2**18}}
    parts = [{"type": "text", "text": text}, image]
    body = (
        {"message": text} if path == "chat" else {"messages": [{"role": "user", "content": parts}]}
    )
    llm.answer = lambda body: f"You are number {everyone.wait()}."

    def chat(number):
        return server.http.post(f"/v1/users/u{number}/sessions/s/{path}", json=body).status_code

    with ThreadPoolExecutor(64) as threads:
        assert list(threads.map(chat, range(64))) == [200] * 64
