"""ShareGPT's format, in which many sets of conversations are published."""

from typing import Any

from longrecall.importers.conversation import TOOL_USE, Fields, Skipped

_ROLES = dict.fromkeys(("gpt", "chatgpt", "bing", "bard"), "assistant")
# These have no ids, by which a result could be matched with its call.
_TOOL_USE = ("function_call", "observation", "function", "function_response", "tool")


def fits(turn: Any) -> bool:
    return isinstance(turn, dict) and {"from", "value"} <= turn.keys() and "role" not in turn


def as_message(turn: Fields) -> Fields:
    if (speaker := str(turn["from"]).strip().lower()) in _TOOL_USE:
        raise Skipped(TOOL_USE)
    return {"role": _ROLES.get(speaker, speaker), "content": turn["value"]}
