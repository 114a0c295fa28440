"""Puts questions to a real memory, and keeps the candidates that it found for each."""

import random
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from longrecall.evaluation.histories import History, Question, Said, read_history
from longrecall.evaluation.trial import TOP_K, Trial, asked_at
from longrecall.facts.model_cache import fact_model_for
from longrecall.facts.store.cache import FactCache
from longrecall.ranking.candidates import Candidates
from longrecall.requests import Lookup
from longrecall.retrieval.facts import FactRetriever

_STRANGERS_A_HISTORY = 60
_SHORT_HISTORIES = 3, 3, 3, 10, 10, 30, 30, 100


class Example(NamedTuple):
    file: Path
    """The history that was searched. Its folder is its set."""
    source: Path
    """The history that the question is about."""
    question: Question
    now: datetime
    candidates: Candidates
    whole: bool
    """False if only a few messages of the history were stored."""


def gather(trial: Trial, files: Sequence[Path], *, strangers: bool) -> Iterator[Example]:
    """With `strangers`, also other histories' questions, and both kinds put to short histories."""
    histories = {file: read_history(file) for file in files}
    retriever = trial.memory.retriever
    log, chance = trial.memory.log, random.Random(0)
    facts = FactRetriever(log, FactCache(log, fact_model_for(trial.encoder)))

    def ask(user: str, file: Path, source: Path, question: Question, whole: bool) -> Example:
        now = asked_at(question, histories[source])
        text = _recast(question.question, histories[source], histories[file])
        row, lookup = trial.memory.user_row(user), Lookup(now=now)
        parsed = retriever.parse(row, text, lookup)
        parsed = facts.choose(row, parsed).told_to(parsed)
        ranking = retriever.rank(row, retriever.retrieve(row, parsed, TOP_K), parsed.filter)
        return Example(file, source, question, now, ranking.candidates, whole)

    def stranger(file: Path) -> tuple[Path, Question]:
        source = chance.choice([other for other in files if other != file])
        return source, chance.choice(histories[source].questions)

    for file, history in histories.items():
        user = trial.store(history.messages)
        yield from (ask(user, file, file, question, True) for question in history.questions)
        if strangers:
            yield from (ask(user, file, *stranger(file), True) for _ in range(_STRANGERS_A_HISTORY))
            for size in _SHORT_HISTORIES:
                questions = chance.sample(history.questions, min(3, len(history.questions)))
                user = trial.store(_few_messages(history, questions, size, chance))
                for question in questions:
                    yield ask(user, file, file, question, False)
                    yield ask(user, file, *stranger(file), False)


def _few_messages(
    history: History, questions: Sequence[Question], size: int, chance: random.Random
) -> list[Said]:
    kept = {question.evidence[0] for question in questions}
    ids = [message.id for message in history.messages]
    kept.update(chance.sample(ids, min(size - len(questions), len(ids))))
    return [message for message in history.messages if message.id in kept]


def _recast(text: str, source: History, searched: History) -> str:
    """A stranger's name alone would give away that a question is off the subject."""
    if source is searched:
        return text
    for name in {message.name for message in source.messages if message.name}:
        text = re.sub(rf"\b{re.escape(name)}\b", searched.messages[0].name or "I", text)
    return text
