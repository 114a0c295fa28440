"""Memory for an agent of LangChain and LangGraph."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langgraph.config import get_config
from langgraph.runtime import Runtime

from longrecall.fields import checked
from longrecall.formats.calls import function_call
from longrecall.integrations.blocks import Blocks, with_block
from longrecall.integrations.calls import AnyMemory, UserMemory, run_blocking
from longrecall.integrations.history import Changes, Entry, History
from longrecall.messages import Message
from longrecall.requests import PromptOptions

_Request = ModelRequest[Any]
_Response = ModelResponse[Any]


class LongrecallMiddleware(AgentMiddleware[AgentState[Any], Any, Any]):
    """Stores each turn, and shows the model what is recalled for it, outside the agent's state."""

    def __init__(
        self,
        memory: AnyMemory,
        user: str | Callable[[Runtime[Any]], str],
        session: str | None = None,
        **options: Unpack[PromptOptions],
    ) -> None:
        """The session is by default the run's `thread_id`. `options` are fields of a recall."""
        self._memory, self._user, self._session = memory, user, session
        self._blocks = Blocks(options)

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], _Response]
    ) -> _Response:
        async def call_model(request: _Request) -> _Response:
            return handler(request)

        return run_blocking(self._answer(request, call_model, blocking=True))

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> _Response:
        return await self._answer(request, handler, blocking=False)

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        run_blocking(self._history(state["messages"], state, runtime, blocking=True).after_run())

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        await self._history(state["messages"], state, runtime, blocking=False).after_run()

    async def _answer(
        self,
        request: _Request,
        call_model: Callable[[_Request], Awaitable[_Response]],
        *,
        blocking: bool,
    ) -> _Response:
        history = self._history(request.messages, request.state, request.runtime, blocking=blocking)
        changes = await history.before_model(self._blocks)
        response = await call_model(request.override(messages=_changed(request.messages, changes)))
        mark = await history.after_model()
        for reply in response.result:
            if isinstance(reply, AIMessage):
                reply.response_metadata = reply.response_metadata | mark
        return response

    def _history(
        self,
        messages: Sequence[AnyMessage],
        state: AgentState[Any],
        runtime: Runtime[Any],
        *,
        blocking: bool,
    ) -> History:
        user = self._user(runtime) if callable(self._user) else self._user
        thread = get_config().get("configurable", {}).get("thread_id")
        session = self._session or (None if thread is None else str(thread))
        # Other middleware may have added a message for this call alone, or written a summary.
        spoken = {m.id for m in state["messages"] if "lc_source" not in m.additional_kwargs}
        entries = [
            Entry(_stored(each), each.id or "", each.response_metadata, each.id in spoken)
            for each in messages
        ]
        return History(UserMemory(self._memory, user, blocking=blocking), session, entries)


def _stored(message: AnyMessage) -> Message:
    fields: dict[str, Any] = {"role": "system", "content": str(message.text)}
    if isinstance(message, HumanMessage):
        fields["role"] = "user"
    elif isinstance(message, ToolMessage):
        fields |= {"role": "tool", "tool_call_id": message.tool_call_id}
    elif isinstance(message, AIMessage):
        calls = [function_call(c["id"] or "", c["name"], c["args"]) for c in message.tool_calls]
        fields |= {"role": "assistant"} | ({"tool_calls": calls} if calls else {})
    return checked(Message, fields | {"name": message.name} if message.name else fields)


def _changed(messages: Sequence[AnyMessage], changes: Changes) -> list[AnyMessage]:
    contents: dict[int, str | list[Any]] = dict(changes.corrected)
    users = [at for at, message in enumerate(messages) if isinstance(message, HumanMessage)]
    if changes.block and users:
        at = users[-1] if changes.question is None else changes.question
        part = {"type": "text", "text": changes.block}
        contents[at] = with_block(changes.block, contents.get(at, messages[at].content), part)
    return [
        message.model_copy(update={"content": contents[at]}) if at in contents else message
        for at, message in enumerate(messages)
        if at not in changes.deleted
    ]
