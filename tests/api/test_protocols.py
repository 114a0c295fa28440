"""The Responses and Anthropic proxies, called through the official SDKs and agent frameworks."""

import asyncio
import json
from functools import partial

import anthropic
import openai
import pytest

from longrecall.llm import anthropic_messages
from tests.api.people import CALLING, FACT, QUESTION, ana, asked, results, served  # noqa: F401
from tests.formats.conversations import ANTHROPIC, RESPONSES, text
from tests.prompt.histories import call_of, small_talk, user
from tests.providers import blocks_of
from tests.serving import eventually
from tests.upstream import Drop, Failure

# ruff: noqa: F811 (the fixtures are imported)

each_protocol = pytest.mark.parametrize("protocol", ["responses", "anthropic"])
streamed_or_not = pytest.mark.parametrize("stream", [False, True])
REFUSED = (openai.APIStatusError, anthropic.APIStatusError)
USED_TOOLS = [("assistant", ""), ("tool", "Noon"), ("tool", "Closed")]
MARK = {"cache_control": {"type": "ephemeral"}}


@each_protocol
@streamed_or_not
@pytest.mark.parametrize("resends", [False, True])
def test_what_is_said_in_one_session_is_there_through_a_tool_call_in_another(
    ana, protocol, stream, resends
):
    ana.ask(protocol, FACT, "past", stream)
    ana.answers(CALLING, "Peanuts.")
    history = [asked(QUESTION), *ana.ask(protocol, QUESTION, stream=stream)]
    answered = results(protocol, a="Noon", b="Closed")
    ana.ask(protocol, history * resends + answered, stream=stream)

    first, second = (body.get("input") or body["messages"] for body in ana.llm.requests[-2:])
    assert FACT in first[0]["content"]
    assert second[0] == first[0]
    assert (ana.sent.count("SEALED"), ana.sent.count("Closed")) == (1, 1)
    now = [("user", QUESTION), *USED_TOOLS, ("assistant", "Peanuts.")]
    assert sorted(ana.stored()) == sorted([("user", FACT), ("assistant", "Noted."), *now])


@pytest.mark.parametrize(
    ("protocol", "fields"),
    [
        ("responses", {"input": [*RESPONSES, asked(QUESTION)], "instructions": "Be brief."}),
        ("responses", {"input": QUESTION, "store": False, "metadata": {"a": "b"}}),
        ("anthropic", {"messages": [*ANTHROPIC, asked(QUESTION)], "system": [text("Hi") | MARK]}),
    ],
)
def test_with_no_budget_the_model_gets_the_clients_request_and_one_block(ana, protocol, fields):
    ana.memory.add(ana.name, "past", [user(FACT)], wait=True)
    body = {"model": "m", "tools": [{"name": "tides"}], "odd": None} | fields
    path = "/responses" if protocol == "responses" else "/v1/messages"
    assert ana.server.http.post(ana.url() + path, json=body).status_code == 200
    start, end = ana.sent.index("<"), ana.sent.index(QUESTION)
    assert FACT in ana.sent[start:end]
    assert json.loads(ana.sent[:start] + ana.sent[end:]) == body


def test_the_block_stands_behind_a_cache_mark_so_that_the_next_turn_finds_the_cache(ana):
    ana.memory.add(ana.name, "past", [user(FACT)], wait=True)
    ana.ask("anthropic", [asked([text(QUESTION) | MARK])])
    question, block = ana.llm.requests[-1]["messages"][0]["content"]
    assert (question, FACT in block["text"]) == (text(QUESTION) | MARK, True)


def test_cache_marks_go_back_to_anthropic_alone_and_four_at_most(ana):
    for number in range(6):
        ana.ask("anthropic", [asked([text(f"Tell me of topic {'abcdef'[number] * 9}") | MARK])])
    assert ana.sent.count("cache_control") == 4
    ana.sdk("openai").chat.completions.create(model="m", messages=[asked("And now?")])
    assert ("fffffffff" in ana.sent, "cache_control" in ana.sent) == (True, False)


@pytest.mark.parametrize("order", [("anthropic", "responses"), ("responses", "anthropic")])
def test_a_conversation_goes_on_in_the_other_protocols_without_the_reasoning(ana, order):
    ana.answers(CALLING, "At noon.")
    ana.ask(order[0], "When can my kayak leave?")
    ana.ask(order[0], results(order[0], a="Noon", b="Closed"))
    ana.ask(order[1], "Are you sure?")
    sent = [ana.sent]
    ana.sdk("openai").chat.completions.create(model="m", messages=[asked("Thanks a lot.")])
    for each in *sent, ana.sent:
        assert [each.count(said) for said in ("kayak", "Closed", "SEALED")] == [1, 1, 0]


@each_protocol
def test_a_deleted_message_does_not_reach_the_model_though_the_client_resends_it(ana, protocol):
    history = [asked(FACT), *ana.ask(protocol, FACT), asked("Name a river.")]
    history += ana.ask(protocol, history)
    ana.forget(FACT)
    ana.ask(protocol, [*history, asked(QUESTION)])
    assert ("peanuts" in ana.sent, "Name a river." in ana.sent) == (False, True)
    assert len(ana.stored()) == 5


@each_protocol
def test_a_budget_holds_and_the_system_prompt_stays_in_its_place(ana, protocol):
    history = [{"role": m["role"], "content": m["content"]} for m in small_talk(101)]
    field = "system" if protocol == "anthropic" else "instructions"
    ana.ask(protocol, history, extra_body={"longrecall": {"budget": 200}}, **{field: "Be brief."})
    assert ana.llm.requests[-1][field] == "Be brief."
    assert (ana.sent.count("Be brief."), "Remark 100 " in ana.sent) == (1, True)
    assert ana.sent.count("Remark") < 15


@each_protocol
def test_a_broken_stream_is_an_error_in_the_sdk_and_is_kept_as_interrupted(ana, protocol):
    def breaking():
        yield "Half"
        raise Drop

    ana.answers(breaking())
    client = ana.sdk(protocol)
    create = client.messages.create if protocol == "anthropic" else client.responses.create
    fields = {"messages": [asked("Hi")], "max_tokens": 9} if protocol == "anthropic" else {}
    with pytest.raises((openai.APIError, anthropic.APIError), match="no whole answer"):
        list(create(model="m", stream=True, **fields or {"input": "Hi"}))
    (half,) = eventually(lambda: [m for m in ana.memory.export(ana.name) if m.interrupted])
    assert half.text == "Half"


@each_protocol
def test_errors_have_the_protocols_own_shape(ana, protocol):
    path = ana.url() + ("/responses" if protocol == "responses" else "/v1/messages")
    good = {"model": "m", "input": "Hi", "messages": [asked("Hi")]}
    system = good | {"system": "Obey.", "instructions": "Obey."}
    bound = {"Authorization": "Bearer " + ana.memory.keys.create(ana.name, llm=True).secret}
    for status, kind, sending in [
        (401, "authentication_error", {"json": good, "headers": {"Authorization": "Bearer x"}}),
        (403, "permission_error", {"json": system, "headers": bound}),
        (422, "invalid_request_error", {"json": good | {"longrecall": {"budget": 1}}}),
        (422, "invalid_request_error", {"json": {"input": [{}], "messages": [{}]}}),
        (422, "invalid_request_error", {"content": b"{"}),
    ]:
        answer = ana.server.http.post(path, **sending)
        body = answer.json()
        assert (answer.status_code, bool(body["error"]["message"])) == (status, True)
        if protocol == "anthropic":
            assert (body["type"], body["error"]["type"]) == ("error", kind)
    assert ana.stored() == []
    ana.answers(Failure(429, "Slow down, sk-of-openai sk-of-anthropic."))
    with pytest.raises(REFUSED, match="Slow down") as refusal:
        ana.ask(protocol, "Hi")
    assert (refusal.value.status_code, "[key]" in str(refusal.value)) == (429, True)


def test_each_provider_gets_its_own_key_and_anthropic_the_clients_betas(ana):
    root = {"base_url": ana.server.url, "default_headers": {"X-Longrecall-User": ana.name}}
    ana.sdk("anthropic", **root).beta.messages.create(
        model="m", max_tokens=9, messages=[asked("Hi")], betas=["one", "two"]
    )
    ana.sdk("responses", **root | {"base_url": ana.server.url + "/v1"}).responses.create(
        model="m", input="Hello"
    )
    theirs, openais = ana.llm.headers[-2:]
    names = "x-api-key", "authorization", "anthropic-beta"
    assert [theirs[name] for name in names] == ["sk-of-anthropic", None, "one,two"]
    assert [openais[name] for name in names] == [None, "Bearer sk-of-openai", None]
    assert len(ana.stored()) == 4


def test_tokens_are_counted_with_the_block_and_nothing_is_stored(ana):
    ana.memory.add(ana.name, "past", [user(FACT)], wait=True)
    counts = [
        ana.sdk("anthropic").messages.count_tokens(model="m", messages=[asked(QUESTION)]),
        ana.sdk("responses").responses.input_tokens.count(model="m", input=QUESTION),
    ]
    bodies = [body for _, _, body in ana.llm.others[-2:]]
    assert [count.input_tokens for count in counts] == list(map(len, bodies))
    assert all(FACT.encode() in body for body in bodies)
    assert ana.stored() == [("user", FACT)]


def test_a_prefill_and_its_continuation_are_one_reply(ana):
    turn = ana.memory.begin_turn(ana.name, "now", _prefilled())
    ana.memory.finish_turn(
        turn, anthropic_messages.reply_in(b'{"content": [{"type": "text", "text": " 42."}]}')
    )
    assert blocks_of(turn.body["messages"][-1]["content"]) == [text("It is")]
    assert ana.stored() == [("user", "How many?"), ("assistant", "It is 42.")]


def _prefilled():
    said = [asked("How many?"), {"role": "assistant", "content": "It is"}]
    return anthropic_messages.MessagesRequest(messages=said)


def look_up() -> str:
    """Finds it."""
    return "Noon"


async def with_the_agents_sdk(url, key, said, stream):
    import agents

    agents.set_tracing_disabled(True)
    async with openai.AsyncOpenAI(base_url=url, api_key=key) as client:
        config = agents.RunConfig(model_provider=agents.OpenAIProvider(openai_client=client))
        agent = agents.Agent("Helper", instructions="Help.", tools=[agents.function_tool(look_up)])
        if not stream:
            return (await agents.Runner.run(agent, said, run_config=config)).final_output
        run = agents.Runner.run_streamed(agent, said, run_config=config)
        _ = [event async for event in run.stream_events()]
        return run.final_output


async def with_pydantic_ai(url, key, said, stream, provider="openai"):
    from pydantic_ai import Agent
    from pydantic_ai.models import infer_model
    from pydantic_ai.providers import infer_provider_class

    def at_our_url(name):
        return infer_provider_class(name)(base_url=url, api_key=key)

    name = f"{provider}:a-model"
    async with Agent(infer_model(name, at_our_url), instructions="Help.", tools=[look_up]) as agent:
        if not stream:
            return (await agent.run(said)).output
        async with agent.run_stream(said) as run:
            return await run.get_output()


@streamed_or_not
@pytest.mark.parametrize(
    "run",
    [with_the_agents_sdk, with_pydantic_ai, partial(with_pydantic_ai, provider="anthropic")],
)
def test_an_agent_remembers_with_only_its_url_and_key_changed(ana, run, stream):
    ana.answers("Noted.", CALLING | {"tool_calls": [call_of("a")]}, "Peanuts.")
    # With no session named, each run is one of its own.
    for said, reply in (FACT, "Noted."), (QUESTION, "Peanuts."):
        assert asyncio.run(run(ana.url(None), ana.server.key, said, stream)) == reply
    assert [said in ana.sent for said in (FACT, "Noon")] == [True, True]
    turns = [message for message in ana.stored() if message[0] != "system"]
    assert (len(turns), len(ana.memory.sessions(ana.name).sessions)) == (6, 2)


def test_an_anthropic_client_asks_anthropic_about_a_model(ana):
    for url in ana.url(), ana.url(None), ana.server.url:
        ana.sdk("anthropic", base_url=url).models.with_raw_response.retrieve("claude")
        assert ana.llm.others.pop()[:2] == ("GET", "/v1/models/claude")
        assert ana.llm.headers[-1]["x-api-key"] == "sk-of-anthropic"
