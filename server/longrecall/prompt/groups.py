"""Groups a session's messages into what must be kept or dropped together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from longrecall.formats.carrying import format_of
from longrecall.formats.convert import pieces_of
from longrecall.messages import INSTRUCTING_ROLES, Format, Message, SortKey
from longrecall.prompt.alternation import NO_REPLY
from longrecall.prompt.message import FRAMING_TOKENS, PromptMessage, show, tokens_of

_CALL_TOKENS = 3 * FRAMING_TOKENS
"""Outside chat completions a call is framed apart, and it and its result may get a longer id."""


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
    newest_first: Iterable[tuple[SortKey, Message]], image_tokens: int, format: Format = "openai"
) -> Iterator[MessageGroup]:
    """Yields them newest first. A result without its call is left out, as is a call with none."""
    results: list[Message] = []
    user_is_next = False
    for sort_key, pieces in _whole_messages(newest_first):
        if (role := pieces[0].role) == "tool":
            results += pieces
        elif role not in INSTRUCTING_ROLES:
            shown = [show(pieces, format, image_tokens)]
            if made := sum(len(each.tool_calls or ()) for each in pieces):
                answers = _answer(shown[0], made, results[::-1], format)
                shown = shown if answers or shown[0].chat["content"] else []
                shown += [_joined(id, each, format, image_tokens) for id, each in answers.items()]
            if len(shown) > 1 and user_is_next and format == "openai":
                shown.append(NO_REPLY)
            if shown:
                yield MessageGroup(sort_key, shown)
                user_is_next = role == "user" or (user_is_next and shown[0].is_blank)
            results = []


def _whole_messages(
    newest_first: Iterable[tuple[SortKey, Message]],
) -> Iterator[tuple[SortKey, list[Message]]]:
    """Gathers a reply that was stored in pieces, such as its reasoning and each of its calls."""
    reply: list[Message] = []
    start = SortKey(0, 0)
    for sort_key, stored in newest_first:
        for message in reversed(pieces_of(stored)):
            speaks = message.role == "assistant"
            if reply and not (speaks and (message.tool_calls or format_of(message) != "openai")):
                yield start, reply[::-1]
                reply = []
            if speaks:
                start = sort_key
                reply.append(message)
            else:
                yield sort_key, [message]
    if reply:
        yield start, reply[::-1]


def _answer(
    caller: PromptMessage, made: int, results: Sequence[Message], format: Format
) -> dict[str, list[Message]]:
    """Leaves the caller only those of its calls that have results, and returns these by id."""
    calls = caller.chat.pop("tool_calls", [])
    # Some servers give every call of a message the same id. Those are answered in order.
    waiting: dict[str | None, list[int]] = defaultdict(list)
    for number in reversed(range(len(calls))):
        waiting[calls[number]["id"]].append(number)
    answers: dict[int, list[Message]] = defaultdict(list)
    for result in results:
        if numbers := waiting[result.tool_call_id]:
            answers[numbers.pop() if len(numbers) > 1 else numbers[0]].append(result)

    caller.cut = len(answers) < made
    ids = _distinct({number: calls[number]["id"] for number in sorted(answers)})
    if answers:
        caller.chat["tool_calls"] = [calls[number] | {"id": id} for number, id in ids.items()]
        caller.framing = _CALL_TOKENS * len(ids) * (format != "openai")
    return {ids[number]: each for number, each in answers.items()}


def _distinct(ids: dict[int, str]) -> dict[int, str]:
    distinct, taken = {}, {""}
    for number, id in ids.items():
        while id in taken:
            id = f"{id}_{number}"
        distinct[number] = id
        taken.add(id)
    return distinct


def _joined(
    call: str, results: Sequence[Message], format: Format, image_tokens: int
) -> PromptMessage:
    """Joins the results of one call, since providers take only one for each."""
    first = results[0]
    if len(results) > 1:
        first = first.model_copy(update={"content": "\n".join(result.text for result in results)})
    shown = show([first], format, image_tokens)
    shown.chat["tool_call_id"] = call
    shown.ids = [result.id for result in results if result.id]
    return shown
