"""Users who chat through the official SDKs, on one server that a test module shares."""

import json
import uuid
from contextlib import ExitStack

import anthropic
import openai
import pytest
from pydantic import SecretStr

from longrecall.memory import Memory
from longrecall.settings import Settings
from tests.prompt.histories import call_of
from tests.serving import serving
from tests.upstream import upstream

FACT, QUESTION = "I am allergic to peanuts.", "What am I allergic to?"
KEYS = {"llm_api_key": SecretStr("sk-of-openai"), "anthropic_api_key": SecretStr("sk-of-anthropic")}
CALLING = {"reasoning_content": "Hm.", "tool_calls": [call_of("a"), call_of("b", '{"x": 1}')]}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with upstream() as llm:
        urls = {"llm_url": llm.url, "anthropic_url": llm.url.removesuffix("/v1")}
        settings = Settings(data=tmp_path_factory.mktemp("data"), **urls, **KEYS)
        with Memory.open(settings) as memory, serving(memory) as server:
            yield llm, memory, server


class Person:
    """A new user of the shared server, with a client for each protocol."""

    def __init__(self, served, closing):
        (self.llm, self.memory, self.server), self.closing = served, closing
        self.name = uuid.uuid4().hex

    def url(self, session="now"):
        return f"{self.server.url}/v1/users/{self.name}" + f"/sessions/{session}" * bool(session)

    def sdk(self, protocol, session="now", **options):
        kind = anthropic.Anthropic if protocol == "anthropic" else openai.OpenAI
        given = {"base_url": self.url(session), "api_key": self.server.key, "max_retries": 0}
        return self.closing.enter_context(kind(**given | options))

    def ask(self, protocol, said, session="now", stream=False, **fields):
        """Returns the reply as the SDK's own objects, ready to join the history."""
        said = [{"role": "user", "content": said}] if isinstance(said, str) else said
        client = self.sdk(protocol, session)
        if protocol == "anthropic":
            fields |= {"model": "m", "max_tokens": 99, "messages": said}
            if not stream:
                return [{"role": "assistant", "content": client.messages.create(**fields).content}]
            with client.messages.stream(**fields) as events:
                return [{"role": "assistant", "content": events.get_final_message().content}]
        if not stream:
            return client.responses.create(model="m", input=said, **fields).output
        with client.responses.create(model="m", input=said, stream=True, **fields) as events:
            return list(events)[-1].response.output

    def follow(self, previous, said, session=None, **fields):
        create = self.sdk("responses", session).responses.create
        return create(model="m", input=said, previous_response_id=previous, **fields).id

    def answers(self, *replies):
        waiting = list(replies)
        self.llm.answer = lambda body: waiting.pop(0) if waiting else "Noted."

    def stored(self):
        return [(m.role, m.text) for m in self.memory.export(self.name) if m.current]

    def forget(self, text):
        found = next(m for m in self.memory.export(self.name) if m.text == text)
        self.memory.forget_message(self.name, found.id)

    @property
    def sent(self):
        return json.dumps(self.llm.requests[-1])

    @property
    def read(self):
        """All that the model reads, with what its server holds of the conversation."""
        return json.dumps(self.llm.inputs[-1])


@pytest.fixture
def ana(served):
    with ExitStack() as closing:
        person = Person(served, closing)
        person.answers()
        yield person


def asked(text):
    return {"role": "user", "content": text}


def results(protocol, **outputs):
    if protocol == "responses":
        kind = {"type": "function_call_output"}
        return [kind | {"call_id": id, "output": text} for id, text in outputs.items()]
    kind = {"type": "tool_result"}
    return [asked([kind | {"tool_use_id": id, "content": text} for id, text in outputs.items()])]
