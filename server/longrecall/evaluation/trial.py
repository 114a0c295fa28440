"""Stores histories in a throwaway memory, and puts their questions to it and to the baselines."""

import itertools
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

import numpy as np

from longrecall import limits
from longrecall.evaluation.caching import CachingEncoder
from longrecall.evaluation.histories import History, Question, Said
from longrecall.log import passages
from longrecall.memory import Memory
from longrecall.memory.open import open_stores
from longrecall.prompt.block import pack
from longrecall.ranking.ranker import ScoredPassage
from longrecall.results import Fact, Hit, Recall
from longrecall.settings import Settings
from longrecall.text.features import line_tokens
from longrecall.text.tokens import count_tokens
from longrecall_embeddings import Vectors

METHODS = "longrecall", "vector top-k", "sliding window"
TOP_K = 10
MESSAGE_TOKENS = 7
"""What a prompt spends around the block, which is a message of its own."""

_MIN_EXCERPT_CHARACTERS = 200
_POLL_SECONDS = 0.02


class Score(NamedTuple):
    """The share of one question's evidence that one method brought back."""

    method: str
    category: str
    in_top: float
    in_budgets: list[float]
    tokens: list[int]


class Trial:
    def __init__(self, memory: Memory, encoder: CachingEncoder) -> None:
        self.memory, self.encoder = memory, encoder
        self._numbers = itertools.count()

    @classmethod
    @contextmanager
    def open(cls, model: str | None, cache: Path | None) -> Iterator[Self]:
        with tempfile.TemporaryDirectory(prefix="longrecall-") as folder:
            # Not Settings.load: the variables may point at stores that are in real use.
            settings = Settings(data=Path(folder), model=model)
            with open_stores(settings) as stores:
                encoder = CachingEncoder(stores.encoder, cache)
                with Memory(settings, replace(stores, encoder=encoder)) as memory:
                    yield cls(memory, encoder)

    def store(self, messages: Sequence[Said]) -> str:
        """Returns the new user whose history they are."""
        user = str(next(self._numbers))
        for session, run in itertools.groupby(messages, key=lambda message: message.session):
            said = [message.model_dump(exclude={"session"}, exclude_unset=True) for message in run]
            for at in range(0, len(said), limits.BATCH_MESSAGES):
                self.memory.add(user, session, said[at : at + limits.BATCH_MESSAGES])
        while self.memory.status().pending:
            time.sleep(_POLL_SECONDS)
        self.encoder.save()
        return user

    def score(self, history: History, budgets: Sequence[int]) -> Iterator[Score]:
        user = self.store(history.messages)
        ranked = self._oldest_first(user)
        vectors = self._with_names(ranked)
        for question in history.questions:
            text, now = question.question, asked_at(question, history)
            hits = self.memory.search(user, text, now=now, top_k=TOP_K)
            recalls = self._recalls(user, question, now, budgets)
            yield Score(
                METHODS[0],
                question.category,
                share_found(question, (hit.id for hit in hits)),
                [share_shown(question, recall.recalled, recall.facts) for recall in recalls],
                [count_tokens(recall.context) for recall in recalls],
            )
            closest = np.argsort(-(vectors @ self.encoder.encode_query(text)))
            yield _baseline(METHODS[1], question, [ranked[i] for i in closest], budgets, now)
            yield _baseline(METHODS[2], question, ranked[::-1], budgets, now)

    def _recalls(
        self, user: str, question: Question, now: datetime, budgets: Sequence[int]
    ) -> list[Recall]:
        """Stores the question in a new session first, as an application does, and removes it."""
        session = f"question-{next(self._numbers)}"
        asked = {"role": "user", "content": question.question, "timestamp": now}
        self.memory.add(user, session, [asked])
        # The question is no part of what is scored, so it comes on top of each budget.
        own = count_tokens(question.question)
        recalls = [
            self.memory.recall(user, session=session, now=now, budget=n + own, recall_budget=n)
            for n in budgets
        ]
        self.memory.forget_session(user, session)
        return recalls

    def _with_names(self, ranked: Sequence[ScoredPassage]) -> Vectors:
        """Plain vector search knows who spoke only if it is in the text."""
        vectors = np.zeros((len(ranked), self.encoder.card.dimension), np.float32)
        for row, (passage, *_) in enumerate(ranked):
            text = f"{passage.name}: {passage.text}" if passage.name else passage.text
            vectors[row] = self.encoder.encode_passages([text])[0]
        self.encoder.save()
        return vectors

    def _oldest_first(self, user: str) -> list[ScoredPassage]:
        row = self.memory.user_row(user)
        with self.memory.log.read() as db:
            stored = list(itertools.chain(*passages.pages(db, row)))
        stored.sort(key=lambda passage: (passage.timestamp, passage.sequence, passage.position))
        return [
            ScoredPassage(each, 0.0, line_tokens(each.text))
            for each in stored
            if each.role != "tool"
        ]


def asked_at(question: Question, history: History) -> datetime:
    return question.asked_at or history.messages[-1].timestamp or datetime.now(UTC)


def share_found(question: Question, ids: Iterable[str]) -> float:
    evidence = set(question.evidence)
    return len(evidence.intersection(ids)) / len(evidence)


def share_shown(question: Question, hits: Sequence[Hit], facts: Sequence[Fact] = ()) -> float:
    """Like `share_found`, but a short excerpt counts only if it has the question's `quote`."""
    if question.quote:
        texts = [hit.text for hit in hits] + [fact.text for fact in facts]
        return float(any(question.quote in text for text in texts))
    whole = (hit for hit in hits if not hit.excerpt or len(hit.text) >= _MIN_EXCERPT_CHARACTERS)
    stated = (
        id
        for fact in facts
        if fact.text in question.evidence_texts or len(fact.text) >= _MIN_EXCERPT_CHARACTERS
        for id in fact.sources
    )
    return share_found(question, [*(hit.id for hit in whole), *stated])


def _baseline(
    method: str,
    question: Question,
    ranked: list[ScoredPassage],
    budgets: Sequence[int],
    now: datetime,
) -> Score:
    """Scores the passages in the order given, packed under the same frame as a recall."""
    messages = list(dict.fromkeys(scored.passage.message for scored in ranked))
    blocks = [
        pack(ranked, budget=budget - MESSAGE_TOKENS, top_k=None, now=now, zone=ZoneInfo("UTC"))
        for budget in budgets
    ]
    return Score(
        method,
        question.category,
        share_found(question, messages[:TOP_K]),
        [share_shown(question, block.hits) for block in blocks],
        [block.tokens for block in blocks],
    )
