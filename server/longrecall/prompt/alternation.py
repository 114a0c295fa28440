"""Makes roles alternate, as Gemma, Mistral, Command R, Bedrock and Gemini demand.

Joining two messages saves more tokens than it adds, so a prompt that fitted still does.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from longrecall.formats.calls import joined_contents
from longrecall.messages import INSTRUCTING_ROLES, ChatMessage
from longrecall.prompt.message import PromptMessage

OPENING = PromptMessage({"role": "user", "content": "[start]"})
"""Stands for the user in a conversation that the assistant began."""
NO_REPLY = PromptMessage({"role": "assistant", "content": "[no reply]"})
"""Stands between tool results and a user message that follows them directly."""


def runs_of(messages: Iterable[PromptMessage]) -> list[list[PromptMessage]]:
    """Groups the messages that must become one. Empty replies are left out."""
    runs: list[list[PromptMessage]] = []
    last = None
    for message in messages:
        role = "system" if message.chat["role"] in INSTRUCTING_ROLES else message.chat["role"]
        if role == "assistant" and message.is_blank:
            continue
        if role == last != "tool":
            runs[-1].append(message)
        else:
            runs.append([message])
        last = role
    return runs


def joined(run: Sequence[PromptMessage]) -> PromptMessage:
    """Makes one message of several. If their speakers differ, each name goes ahead of its text."""
    if len(run) == 1:
        return run[0]
    chat: ChatMessage = {name: value for each in run for name, value in each.chat.items()}
    if any(each.chat["role"] == "system" for each in run):
        # Of the two instructing roles, this is the one that all templates know.
        chat["role"] = "system"
    labelled = "name" in chat and len({each.chat.get("name") for each in run if each.ids}) > 1
    contents = [each.chat["content"] for each in run]
    if labelled:
        del chat["name"]
        contents = [_labelled(each.chat) for each in run]
    chat["content"] = joined_contents(contents) or chat["content"]
    ids = [id for each in run for id in each.ids]
    estimate, counted = sum(each.estimate for each in run), max(each.counted for each in run)
    framing = sum(each.framing for each in run)
    return PromptMessage(chat, ids, estimate=estimate, framing=framing, counted=counted)


def _labelled(chat: ChatMessage) -> Any:
    name, content = chat.get("name"), chat["content"]
    if not (name and content):
        return content
    return (
        f"{name}: {content}" if isinstance(content, str) else joined_contents([f"{name}:", content])
    )
