"""Each framework at its default settings, behind one way of asking.

They are imported when they are used, since each takes seconds and most workers need none.
"""

from collections import defaultdict


class Stack:
    def __init__(self, memory, user):
        self.memory, self.user = memory, user
        self.during_tool = lambda: None

    @property
    def held(self):
        """All that the framework itself keeps of the last conversation."""
        return str(self._held())

    def tool(self):
        def tide(port: str) -> str:
            """Gives the time of high water."""
            self.during_tool()
            return f"High water at {port} is at noon."

        return tide


class OpenAIAgents(Stack):
    def __init__(self, memory, user):
        from agents import Agent, function_tool

        super().__init__(memory, user)
        self.agent = Agent(name="Assistant", tools=[function_tool(self.tool())])

    def session(self, session):
        from longrecall.integrations.openai_agents import LongrecallSession

        return LongrecallSession(self.memory, self.user, session)

    async def ask(self, text, session, stream=False):
        from agents import Runner

        kept = self.session(session)
        if stream:
            result = Runner.run_streamed(self.agent, text, session=kept, run_config=kept.run_config)
            async for _ in result.stream_events():
                pass
        else:
            result = await Runner.run(self.agent, text, session=kept, run_config=kept.run_config)
        self._held = result.to_input_list


class LangChain(Stack):
    def __init__(self, memory, user, middleware=(), **options):
        from langchain.agents import create_agent
        from langgraph.checkpoint.memory import InMemorySaver

        from longrecall.integrations.langchain import LongrecallMiddleware

        super().__init__(memory, user)
        options = {"checkpointer": InMemorySaver()} | options
        middleware = [LongrecallMiddleware(memory, user), *middleware]
        self.agent = create_agent("openai:chat", [self.tool()], middleware=middleware, **options)

    async def ask(self, text, session, stream=False):
        asked, config = {"messages": [("user", text)]}, {"configurable": {"thread_id": session}}
        if stream:
            async for _ in self.agent.astream(asked, config, stream_mode="messages"):
                pass
        else:
            await self.agent.ainvoke(asked, config)
        self._held = lambda: list(self.agent.get_state_history(config))


class PydanticAI(Stack):
    def __init__(self, memory, user, **options):
        from pydantic_ai import Agent

        from longrecall.integrations.pydantic_ai import LongrecallCapability

        super().__init__(memory, user)
        capabilities = [LongrecallCapability(memory, user)]
        self.agent = Agent("openai:chat", tools=[self.tool()], capabilities=capabilities, **options)
        self.histories = defaultdict(lambda: "[]")

    async def ask(self, text, session, stream=False):
        from pydantic_ai import ModelMessagesTypeAdapter

        history = ModelMessagesTypeAdapter.validate_json(self.histories[session])
        options = {"message_history": history, "conversation_id": session}
        if stream:
            async with self.agent.run_stream(text, **options) as result:
                await result.get_output()
        else:
            result = await self.agent.run(text, **options)
        self.histories[session] = result.all_messages_json().decode()
        self._held = lambda: self.histories[session]
