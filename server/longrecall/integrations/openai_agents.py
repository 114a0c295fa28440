"""Memory for an agent of the OpenAI Agents SDK."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Unpack, cast

from agents import RunConfig, SessionSettings, TResponseInputItem
from agents.models.fake_id import FAKE_RESPONSES_ID
from agents.run import CallModelData, ModelInputData

from longrecall.errors import Erased
from longrecall.formats import convert
from longrecall.integrations.blocks import Blocks, with_block
from longrecall.integrations.calls import AnyMemory, UserMemory
from longrecall.messages import Message, StoredMessage
from longrecall.requests import PromptOptions


class LongrecallSession:
    """A `Session` that is kept in the log. Its `run_config` adds what is recalled to each call."""

    session_settings: SessionSettings | None = None

    def __init__(
        self, memory: AnyMemory, user: str, session: str, **options: Unpack[PromptOptions]
    ) -> None:
        """`options` are fields of a recall."""
        self.session_id = session
        self._memory = UserMemory(memory, user)
        self._blocks = Blocks(options)
        self._epoch: str | None = ""

    @property
    def run_config(self) -> RunConfig:
        return RunConfig(call_model_input_filter=self.add_recalled)

    async def add_recalled(self, data: CallModelData[Any]) -> ModelInputData:
        """A `call_model_input_filter`. What it adds goes to the model, and not into the session."""
        items: list[Any] = list(data.model_data.input)
        at = max((at for at, item in enumerate(items) if item.get("role") == "user"), default=None)
        question = None if at is None else "\n".join(m.text for m in convert.read([items[at]]))
        recall = await self._blocks.recall(
            self._memory, self.session_id, question, len(items), opens=at == len(items) - 1
        )
        if (block := recall.context) and at is None:
            # A handoff may have folded the question into a summary.
            items.insert(0, {"role": "user", "content": block})
        elif block and at is not None:
            part = {"type": "input_text", "text": block}
            items[at] = items[at] | {"content": with_block(block, items[at]["content"], part)}
        return ModelInputData(items, data.model_data.instructions)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        items = _items_of(list(_without_orphans(await self._memory.messages(self.session_id))))
        return items if limit is None else items[max(len(items) - limit, 0) :]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        # A reply is one message with its reasoning, so that a deletion takes both.
        messages = convert.read_turns(cast(list[dict[str, Any]], items), "responses", "items")
        asks = any(message.role == "user" for message in messages)
        if not messages or (asks and await self._repeats_a_failed_run(messages)):
            return
        # An item's own id stays in its message. As the message's, it would keep a popped item out.
        messages = [message.model_copy(update={"id": uuid.uuid4().hex}) for message in messages]
        # Once the user is erased, the rest of their turn is not stored.
        with suppress(Erased):
            add, epoch = self._memory.verbs.add, "" if asks else self._epoch
            # It waits for a question's facts, so that the next conversation has them.
            added = await self._memory.call(add, self.session_id, messages, epoch=epoch, wait=asks)
            self._epoch = added.epoch

    async def pop_item(self) -> TResponseInputItem | None:
        """Erases the newest item for good."""
        for message in reversed(await self._memory.messages(self.session_id)):
            await self._memory.call(self._memory.verbs.forget_message, message.id)
            if items := _items_of([message]):
                # A message of another format can be several items.
                await self.add_items(items[:-1])
                return items[-1]
        return None

    async def clear_session(self) -> None:
        """Erases the session for good."""
        await self._memory.call(self._memory.verbs.forget_session, self.session_id)

    async def _repeats_a_failed_run(self, messages: Sequence[Message]) -> bool:
        """The SDK stores a question before it calls the model, and again if the run is retried."""
        if any(message.role != "user" for message in messages):
            return False
        read = self._memory.verbs.messages
        end = await self._memory.call(read, self.session_id, limit=len(messages), last=True)
        return [(m.role, m.content) for m in end.messages if m.current] == [
            (m.role, m.content) for m in messages
        ]


def _items_of(messages: Sequence[Message]) -> list[TResponseInputItem]:
    return [_as_added(item) for item in convert.write(messages, "responses").messages]


def _as_added(item: dict[str, Any]) -> TResponseInputItem:
    """The SDK needs its stand-in id on an item of a model that has no Responses API."""
    if "provider_data" in item and "id" not in item:
        item = item | {"id": FAKE_RESPONSES_ID}
        if item.get("role") == "assistant" and isinstance(text := item["content"], str):
            part = {"type": "output_text", "text": text, "annotations": []}
            item |= {"type": "message", "status": "completed", "content": [part]}
    return cast(TResponseInputItem, item)


def _without_orphans(messages: Sequence[StoredMessage]) -> Iterator[StoredMessage]:
    """Leaves out the results of deleted calls. The SDK itself drops a call that has no result."""
    calls: set[str] = set()
    for message in messages:
        calls.update(call.id for call in message.tool_calls or ())
        if message.role != "tool" or message.tool_call_id in calls:
            yield message
