"""Groups a session's messages into what must be kept or dropped together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from longrecall.messages import INSTRUCTING_ROLES, Message, SortKey, ToolCall
from longrecall.prompt.alternation import NO_REPLY
from longrecall.prompt.message import PromptMessage, provider_fields, show, tokens_of, valid_name


class MessageGroup(NamedTuple):
    """One message, or a message that calls tools followed by the results.

    If the user spoke next, a stand-in for the assistant's reply follows those.
    """

    sort_key: SortKey
    messages: list[PromptMessage]

    @property
    def ids(self) -> list[str]:
        return [id for message in self.messages for id in message.ids]

    @property
    def tokens(self) -> int:
        return tokens_of(self.messages)

    @property
    def opens_turn(self) -> bool:
        return bool(self.messages[0].chat["role"] == "user")


def groups_of(
    newest_first: Iterable[tuple[SortKey, Message]], image_tokens: int
) -> Iterator[MessageGroup]:
    """Yields them newest first. A result without its call is left out, as is a call with none."""
    results: list[Message] = []
    user_is_next = False
    for sort_key, message in newest_first:
        if message.role == "tool":
            results.append(message)
        elif message.role not in INSTRUCTING_ROLES:
            shown = [show(message, image_tokens=image_tokens)]
            if message.tool_calls:
                shown = _with_results(shown[0], message, results[::-1])
            if len(shown) > 1 and user_is_next:
                shown.append(NO_REPLY)
            if shown:
                yield MessageGroup(sort_key, shown)
                user_is_next = message.role == "user" or (user_is_next and shown[0].is_blank)
            results = []


def _with_results(
    caller: PromptMessage, message: Message, results: Sequence[Message]
) -> list[PromptMessage]:
    calls = message.tool_calls or []
    # Some servers give every call of a message the same id. Those are answered in order.
    waiting: dict[str | None, list[int]] = defaultdict(list)
    valid = {n: body for n, call in enumerate(calls) if (body := _body_of(call))}
    for number in reversed(valid):
        waiting[calls[number].id].append(number)
    answers: dict[int, list[Message]] = defaultdict(list)
    for result in results:
        if numbers := waiting[result.tool_call_id]:
            answers[numbers.pop() if len(numbers) > 1 else numbers[0]].append(result)

    caller.cut = len(answers) < len(calls)
    if not answers:
        return [caller] if caller.chat["content"] else []
    ids = _distinct_ids(calls, sorted(answers))
    caller.chat["content"] = caller.chat["content"] or None
    caller.chat["tool_calls"] = [
        provider_fields(message, calls[number].model_extra or {}) | {"id": id} | valid[number]
        for number, id in ids.items()
    ]
    return [caller, *(_joined(ids[number], each) for number, each in answers.items())]


def _body_of(call: ToolCall) -> dict[str, Any] | None:
    if call.function:
        name = valid_name(call.function.name) or "_"
        return {
            "type": "function",
            "function": {"name": name, "arguments": call.function.arguments},
        }
    if isinstance(custom := getattr(call, "custom", None), dict):
        return {"type": "custom", "custom": {k: str(custom.get(k, "")) for k in ("name", "input")}}
    return None


def _distinct_ids(calls: Sequence[ToolCall], numbers: Sequence[int]) -> dict[int, str]:
    ids, taken = {}, {""}
    for number in numbers:
        id = calls[number].id
        while id in taken:
            id = f"{id}_{number}"
        ids[number] = id
        taken.add(id)
    return ids


def _joined(call: str, results: Sequence[Message]) -> PromptMessage:
    """Joins the results of one call, since OpenAI takes only one for each."""
    chat = show(results[0]).chat | {"tool_call_id": call}
    if len(results) > 1:
        chat["content"] = "\n".join(result.text for result in results)
    return PromptMessage(chat, [str(result.id) for result in results])
