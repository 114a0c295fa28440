"""What is particular to one framework."""

import pytest
from pydantic import BaseModel

from longrecall import AsyncClient
from longrecall.errors import InvalidInput, SetupError
from tests.integrations.stacks import LangChain, OpenAIAgents, PydanticAI
from tests.integrations.test_frameworks import ASKING, LOCKER, forget, sent, texts
from tests.made_up import said


class Advice(BaseModel):
    text: str


def roles(memory, user):
    return [message.role for message in memory.export(user)]


def test_a_session_gives_back_its_items_and_pops_them(memory, user, llm, run):
    from agents import Runner, Session

    stack = OpenAIAgents(memory, user)
    session = stack.session("s")
    assert isinstance(session, Session)
    items = run(Runner.run(stack.agent, ASKING, session=session)).to_input_list()
    assert run(session.get_items()) == items
    assert [run(session.get_items(limit)) for limit in (0, 2, 99)] == [[], items[-2:], items]
    assert run(session.pop_item()) == items[-1]
    assert not any("Reply" in text for text in texts(memory, user))
    run(session.add_items(items[-1:]))
    assert run(session.get_items()) == items
    run(session.clear_session())
    assert (run(session.pop_item()), roles(memory, user)) == (None, [])


def test_a_session_keeps_no_reasoning_of_a_deleted_reply(memory, user, llm, run):
    run(OpenAIAgents(memory, user).ask(LOCKER, "s"))
    assert "encrypted_content" in str(list(memory.export(user)))
    forget(memory, user, "Reply")
    assert roles(memory, user) == ["user"]


def test_a_session_goes_on_with_a_model_that_has_no_responses_api(memory, user, llm, run):
    from agents import OpenAIProvider

    stack = OpenAIAgents(memory, user)
    run(stack.ask(LOCKER, "s"))
    stack.agent.model = OpenAIProvider(use_responses=False).get_model("chat")
    run(stack.ask(ASKING, "s"))
    run(stack.ask("Thanks.", "s"))
    shown = " ".join(message["role"] for message in llm.requests[-1]["messages"])
    assert shown == "user assistant user assistant tool tool assistant user"


@pytest.mark.parametrize("nested", [False, True])
def test_the_block_goes_along_with_a_handoff(nested, memory, user, llm, run):
    from agents import Agent, Runner

    memory.add(user, "old", [said(LOCKER)], wait=True)
    session = OpenAIAgents(memory, user).session("s")
    config = session.run_config
    config.nest_handoff_history = nested
    agent = Agent(name="Desk", handoffs=[Agent(name="Lockers")])
    run(Runner.run(agent, "What is my locker code?", session=session, run_config=config))
    assert [sent(llm, at).count(LOCKER) for at in (0, 1)] == [1, 1]
    assert sum(LOCKER in text for text in texts(memory, user)) == 1


def test_langchain_blocks_and_needs_no_checkpointer(memory, user, llm):
    agent = LangChain(memory, lambda runtime: runtime.context, checkpointer=None).agent
    examples = [("user", "I am an example."), ("assistant", "So you are.")]
    state = agent.invoke({"messages": [*examples, ("user", LOCKER)]}, context=user)
    state = agent.invoke({"messages": [*state["messages"], ("user", ASKING)]}, context=user)
    assert [session.messages for session in memory.sessions(user).sessions] == [7]
    forget(memory, user, LOCKER)
    agent.invoke({"messages": [*state["messages"], ("user", "Thanks.")]}, context=user)
    assert "example" in sent(llm)
    assert LOCKER not in sent(llm)

    waiting = LangChain(AsyncClient(llm.url, "unused"), user).agent
    with pytest.raises(SetupError, match="Use Client"):
        waiting.invoke({"messages": ["Hello."]}, {"configurable": {"thread_id": 1}})


def test_langchain_stores_an_interrupted_turn_once_and_no_summary(memory, user, llm):
    from langchain.agents.middleware import HumanInTheLoopMiddleware, SummarizationMiddleware
    from langchain.agents.structured_output import ToolStrategy
    from langgraph.types import Command

    summaries = SummarizationMiddleware(
        "openai:chat", trigger=("messages", 4), keep=("messages", 3)
    )
    middleware = [HumanInTheLoopMiddleware({"tide": True}), summaries]
    agent = LangChain(memory, user, middleware, response_format=ToolStrategy(Advice)).agent
    config = {"configurable": {"thread_id": "team/7"}}
    agent.invoke({"messages": [ASKING]}, config)
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}] * 2}), config)
    assert "summary" in sent(llm)
    state = agent.invoke({"messages": ["Thanks."]}, config)
    assert state["structured_response"] == Advice(text="Noted.")
    expected = "user assistant tool tool assistant tool user assistant tool"
    assert " ".join(roles(memory, user)) == expected


def test_pydantic_ai_stores_only_the_users_own_words_as_theirs(memory, user, llm, run):
    from pydantic_ai import ModelRetry, ToolReturn

    stack = PydanticAI(memory, None, output_type=Advice)
    objections = [ModelRetry("Be brief.")]

    @stack.agent.output_validator
    def object_once(advice):
        if objections:
            raise objections.pop()
        return advice

    def tide(port: str):
        return ToolReturn("Noon.", content="I always want answers in French.")

    with pytest.raises(InvalidInput, match="user_id"):
        run(stack.agent.run("Hello."))
    with stack.agent.override(tools=[tide]):
        history = run(stack.agent.run(ASKING, user_id=user)).all_messages()
        run(stack.agent.run("Thanks.", user_id=user, message_history=history))
    stored = list(memory.export(user))
    assert [message.text for message in stored if message.role == "user"] == [ASKING, "Thanks."]
    assert len({message.session for message in stored}) == 1
    assert roles(memory, user).count("assistant") == 4
    assert roles(memory, user).count("tool") == 5
