"""Plays a script in a temporary memory, and recalls under every strategy at each user turn."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, Field

from longrecall import limits
from longrecall.errors import OverBudget
from longrecall.memory import Memory
from longrecall.messages import ChatMessage, Message
from longrecall.prompt.message import REPLY_TOKENS, PromptMessage, tokens_of
from longrecall.requests import RecallOptions
from longrecall.results import Recall
from longrecall.settings import Settings
from longrecall.simulation.script import Fact, Script

SETUPS: dict[str, RecallOptions] = {
    "full": {"strategy": "full", "budget": limits.BUDGET},
    "window": {"strategy": "window"},
    "truncate": {"strategy": "truncate"},
    "summary": {"strategy": "summary"},
    "hybrid": {"strategy": "hybrid"},
    "hybrid, top_k 5": {"strategy": "hybrid", "top_k": 5},
    "recall": {"strategy": "recall"},
}

CACHE_READ, CACHE_WRITE, MIN_CACHED = 0.1, 1.25, 1024
"""A provider's prices for cached tokens against its usual one, and its shortest cached prefix."""

_USER, _SESSION = "user", "session"


class Row(BaseModel):
    messages: int = Field(description="How far the conversation has been played.")
    strategy: str
    tokens: int = Field(description="Of the latest prompt.")
    mean_tokens: int = Field(description="Of all the prompts so far.")
    repeated: float = Field(description="The share of their tokens that began the one before too.")
    cost: float = Field(description="Of all the prompts so far.")
    cached_cost: float
    facts: int = Field(description="Planted so far.")
    facts_kept: int = Field(description="In the prompt when they are asked for.")


@dataclass
class Bill:
    """The prompts of one conversation, as a provider would count them."""

    turns: int = 0
    latest: int = 0
    tokens: int = 0
    repeated: int = 0
    charged_with_cache: float = 0
    _previous: Sequence[ChatMessage] = field(default=(), repr=False)

    def add(self, recall: Recall) -> None:
        same = [a == b for a, b in zip(self._previous, recall.messages, strict=False)]
        fresh = recall.messages[[*same, False].index(False) :]
        repeated = max(recall.tokens - REPLY_TOKENS - tokens_of(map(PromptMessage, fresh)), 0)
        read = repeated if repeated >= MIN_CACHED else 0
        rate = CACHE_WRITE if recall.tokens >= MIN_CACHED else 1
        self.charged_with_cache += CACHE_READ * read + rate * (recall.tokens - read)
        self.turns += 1
        self.tokens += recall.tokens
        self.repeated += repeated
        self.latest, self._previous = recall.tokens, recall.messages


def play(script: Script, stops: Sequence[int], budget: int, price: float) -> Iterator[list[Row]]:
    """Yields after each message, with rows if it is a stop. `price` is for a million tokens."""
    bills = {name: Bill() for name in SETUPS}
    stops = [min(stop, len(script.messages)) for stop in stops]
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory.open(Settings(data=Path(folder))) as memory,
    ):
        for played, message in enumerate(script.messages, 1):
            memory.add(_USER, _SESSION, [message], wait=True)
            if message.role == "user":
                for name, bill in bills.items():
                    bill.add(_recall(memory, name, message, budget))
            rows = []
            for name, bill in bills.items() if played in stops else ():
                facts = [fact for fact in script.facts if fact.position < played]
                kept = sum(_holds(_recall(memory, name, message, budget, f), f) for f in facts)
                rows.append(_row(played, name, bill, price, len(facts), kept))
            yield rows


def _recall(
    memory: Memory, name: str, last: Message, budget: int, fact: Fact | None = None
) -> Recall:
    options: RecallOptions = {"session": _SESSION, "layout": "cache", "budget": budget}
    options.update(SETUPS[name])
    options["now"] = last.timestamp or 0
    try:
        return memory.recall(_USER, fact and fact.question, **options)
    except OverBudget as error:
        needed = error.facts["tokens_needed"]
        raise OverBudget(
            f"One turn needs {needed} tokens by itself. Raise --budget.", tokens_needed=needed
        ) from None


def _holds(recall: Recall, fact: Fact) -> bool:
    return any(fact.statement in str(message["content"]) for message in recall.messages)


def _row(played: int, name: str, bill: Bill, price: float, facts: int, kept: int) -> Row:
    return Row(
        messages=played,
        strategy=name,
        tokens=bill.latest,
        mean_tokens=round(bill.tokens / max(bill.turns, 1)),
        repeated=round(bill.repeated / max(bill.tokens, 1), 3),
        cost=round(bill.tokens * price / 1e6, 6),
        cached_cost=round(bill.charged_with_cache * price / 1e6, 6),
        facts=facts,
        facts_kept=kept,
    )
