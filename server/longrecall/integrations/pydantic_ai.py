"""Memory for an agent of pydantic-ai."""

import copy
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, Self, Unpack

from pydantic_ai import AgentRunResult, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextContent,
    TextPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestContext, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel

from longrecall.errors import InvalidInput
from longrecall.fields import checked
from longrecall.formats.calls import function_call
from longrecall.integrations.blocks import Blocks, with_block
from longrecall.integrations.calls import AnyMemory, UserMemory
from longrecall.integrations.history import Changes, Entry, History
from longrecall.messages import Message
from longrecall.requests import PromptOptions

_Item = ModelResponse | UserPromptPart | ToolReturnPart
"""Each of these is one message in the log."""


class LongrecallCapability(AbstractCapability[Any]):
    """Stores each turn, and shows the model what is recalled for it, outside the run's history."""

    def __init__(
        self,
        memory: AnyMemory,
        user: str | Callable[[RunContext[Any]], str] | None = None,
        session: str | None = None,
        **options: Unpack[PromptOptions],
    ) -> None:
        """The defaults are the run's `user_id` and `conversation_id`. `options` are a recall's."""
        super().__init__()
        self._memory, self._user, self._session = memory, user, session
        self._blocks = Blocks(options)
        self._asking: History | None = None

    @classmethod
    def get_serialization_name(cls) -> None:
        """A spec cannot hold a client."""

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        return copy.copy(self)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._asking = self._history(ctx, request_context.messages)
        changes = await self._asking.before_model(self._blocks)
        return replace(request_context, messages=_changed(request_context.messages, changes))

    def get_wrapper_model(self, model: Model) -> Model | None:
        return _MarkingModel(model, self._asking.reply_metadata) if self._asking else None

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        if self._asking:
            response.metadata = (response.metadata or {}) | await self._asking.after_model()
        return response

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        await self._history(ctx, result.all_messages()).after_run()
        return result

    def _history(self, ctx: RunContext[Any], messages: Sequence[ModelMessage]) -> History:
        user = self._user(ctx) if callable(self._user) else self._user or ctx.user_id
        if user is None:
            raise InvalidInput(
                "Name the user: give LongrecallCapability one, or the run a user_id."
            )
        spoken = {part.timestamp for part in _spoken(ctx)}
        entries = [
            Entry(
                checked(Message, _fields_of(item)),
                item.timestamp.isoformat(),
                item.metadata if isinstance(item, ModelResponse) else None,
                item.timestamp in spoken,
            )
            for item in _items(messages)
        ]
        return History(
            UserMemory(self._memory, user), self._session or ctx.conversation_id, entries
        )


class _MarkingModel(WrapperModel):
    """Marks a stream itself, since `run_stream` gives its caller a copy that no hook sees."""

    def __init__(self, model: Model, mark: Mapping[str, Any]) -> None:
        super().__init__(model)
        self._mark = mark

    @asynccontextmanager
    async def request_stream(self, *args: Any, **kwargs: Any) -> AsyncGenerator[StreamedResponse]:
        async with super().request_stream(*args, **kwargs) as stream:
            unmarked = stream.metadata
            stream.metadata = {**(unmarked or {}), **self._mark}
            try:
                yield stream
            except BaseException:
                # The question is not stored now, and with a mark it would count as deleted.
                stream.metadata = unmarked
                raise


def _items(messages: Sequence[ModelMessage]) -> Iterator[_Item]:
    for message in messages:
        if isinstance(message, ModelResponse):
            yield message
        else:
            yield from (p for p in message.parts if isinstance(p, UserPromptPart | ToolReturnPart))


def _spoken(ctx: RunContext[Any]) -> Iterator[UserPromptPart]:
    """Leaves out what a tool has returned in the user's place, and what is for one call alone."""
    for message in ctx.messages:
        has_results = any(isinstance(part, ToolReturnPart) for part in message.parts)
        for part in message.parts:
            if isinstance(part, UserPromptPart) and (not has_results or part.content == ctx.prompt):
                yield part


def _fields_of(item: _Item) -> dict[str, Any]:
    if isinstance(item, ToolReturnPart):
        content = item.model_response_str()
        return {"role": "tool", "tool_call_id": item.tool_call_id, "content": content}
    if isinstance(item, UserPromptPart):
        parts = [item.content] if isinstance(item.content, str) else item.content
        texts = (part.content if isinstance(part, TextContent) else part for part in parts)
        return {"role": "user", "content": "\n".join(t for t in texts if isinstance(t, str))}
    reply: dict[str, Any] = {"role": "assistant", "content": item.text or ""}
    for call in item.tool_calls:
        stored = function_call(call.tool_call_id, call.tool_name, call.args_as_json_str())
        reply.setdefault("tool_calls", []).append(stored)
    return reply


def _changed(messages: Sequence[ModelMessage], changes: Changes) -> list[ModelMessage]:
    items = list(_items(messages))
    # The history shares these objects, so each is replaced and none is changed in place.
    new: dict[int, Any] = {
        id(items[at]): _reworded(items[at], t) for at, t in changes.corrected.items()
    }
    if changes.block and changes.question is not None:
        question = new.get(key := id(items[changes.question]), items[changes.question])
        content = with_block(changes.block, question.content, changes.block)
        new[key] = replace(question, content=content)
    deleted = {id(items[at]) for at in changes.deleted}

    def changed(old: Sequence[Any]) -> list[Any]:
        return [new.get(id(each), each) for each in old if id(each) not in deleted]

    kept = [
        replace(each, parts=changed(each.parts)) if isinstance(each, ModelRequest) else each
        for each in changed(messages)
    ]
    return [each for each in kept[:-1] if each.parts] + kept[-1:]


def _reworded(item: _Item, text: str) -> _Item:
    if isinstance(item, ModelResponse):
        return replace(item, parts=[TextPart(text), *item.tool_calls])
    return replace(item, content=text)
