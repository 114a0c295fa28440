"""Decides what the model is sent: the client's messages with memory added, or a recall's."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from longrecall import limits
from longrecall.chat.additions import Addition
from longrecall.chat.matches import turn_start
from longrecall.fields import checked
from longrecall.log.messages import START
from longrecall.messages import INSTRUCTING_ROLES, Message
from longrecall.prompt.budget import Prompt
from longrecall.recall import RecallContext
from longrecall.requests import RecallRequest


class Plan(NamedTuple):
    lookup: RecallRequest
    context: RecallContext
    only_adds: bool
    """Whether the caller has asked for nothing that would shorten or replace their messages."""


def plan_of(
    options: dict[str, Any],
    request: Sequence[Message],
    addition: Addition,
    reserved: int,
    waiting: Collection[str],
    *,
    chained: bool,
) -> Plan:
    """`options` are the recall fields that the request or the server's settings give."""
    options = {"layout": "cache"} | options | {"session": addition.session}
    instructions = [
        m.model_copy(update={"id": None}) for m in request if m.role in INSTRUCTING_ROLES
    ]
    elastic, before = "budget" not in options, addition.before
    keeps_all = elastic and options.get("recent") is None
    keeps_all &= options.get("strategy", "recall") in ("recall", "full")
    only_adds = keeps_all and options.get("system") is None
    turns = [each for each in request if each.role not in INSTRUCTING_ROLES]
    if keeps_all and (chained or turn_start(turns)):
        # The client keeps its own history, so the log adds only what is recalled.
        options, before = options | {"budget": limits.BUDGET}, None
        if only_adds and not (instructions or chained):
            options["system"] = ""
    rejected = {*waiting, *(ref.id for ref in addition.rejected)}
    if keeps_all:
        rejected.update(addition.copies)
    context = RecallContext(
        reserved=reserved,
        instructions=instructions,
        before=before or START,
        rejected=rejected,
        sent=addition.sent,
        elastic=elastic,
    )
    return Plan(checked(RecallRequest, options, "longrecall"), context, only_adds)


def is_clients_own(prompt: Prompt, request: Sequence[Message], addition: Addition) -> bool:
    """Whether the prompt, its block aside, holds all of the client's messages and no others."""
    turns = sum(message.role not in INSTRUCTING_ROLES for message in request)
    pins_stored = prompt.pinned and turns == len(request)
    sent = {message.id for _, message in addition.sent}
    unchanged = len(sent) == turns and not addition.corrected
    return unchanged and sent.issuperset(prompt.ids) and not pins_stored
