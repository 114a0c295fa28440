"""Mistral's own validator judges our prompts."""

import itertools
from typing import get_args

from mistral_common.protocol.instruct.converters import convert_openai_messages
from mistral_common.protocol.instruct.validator import MistralRequestValidator, ValidationMode

from longrecall.errors import OverBudget
from longrecall.requests import Layout, Strategy
from tests.prompt.histories import assistant, calling, result, small_talk, user

# Mistral wants ids of nine letters or digits.
A, B, C = "callAAAAA", "callBBBBB", "callCCCCC"
AWKWARD = [
    {"role": "system", "content": "Be brief."},
    assistant("Hello."),
    *small_talk(14),
    user("Look for my kayak."),
    *(calling(A, B), result(A), result(B, "Line of output. " * 60)),
    *(user("Never mind."), assistant(""), user("Still there?")),
    *(assistant("Yes."), assistant("Go on."), user("Where is my kayak?")),
    *(calling(C), result(C), assistant(None), user("Which kayak?")),
]


def test_mistral_accepts_every_strategy_layout_and_budget(memory):
    validator = MistralRequestValidator(ValidationMode.test)
    memory.add("ana", "past", [user("My kayak is in Berlin.")], wait=True)
    choices = list(itertools.product(get_args(Strategy), get_args(Layout), (90, 200, 400, 8000)))
    checked = 0
    for message in AWKWARD:
        memory.add("ana", "now", [message])
        asks = message["role"] == "user" and not message["id"]
        for strategy, layout, budget in choices if asks or message == result(C) else ():
            try:
                recall = memory.recall(
                    "ana", session="now", strategy=strategy, layout=layout, budget=budget, top_k=3
                )
            except OverBudget:
                continue
            validator.validate_messages(convert_openai_messages(recall.messages))
            checked += 1
    assert checked > 250
