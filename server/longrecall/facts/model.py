"""The classifiers that facts need, fitted for one embedding model."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from longrecall.facts import tuning
from longrecall.facts.classifier import Classifier, Floats
from longrecall.facts.examples import Example, examples_digest, read_examples, read_translations
from longrecall.facts.features import Features, is_latin
from longrecall.text.english import facts as english
from longrecall.text.english.queries import has_arithmetic
from longrecall_embeddings import Encoder

_CODE_VERSION = 2
VERSION = f"{_CODE_VERSION}-{examples_digest()}"
"""A cached model is stale when this changes. Raise `features.VERSION` to find facts anew too."""


class SentenceKind(NamedTuple):
    """The probabilities of what a sentence is. They add up to 1."""

    fact: float
    constraint: float
    change: float
    instruction: float
    request: float
    passing: float
    frame: float
    pasted: float

    @property
    def lasting(self) -> float:
        return min(self.fact + self.constraint + self.change + self.instruction, 1.0)


class TurnKind(NamedTuple):
    """The probabilities of what a user's turn is. They add up to 1."""

    no_memory: float
    """It is small talk, a joke, arithmetic or general knowledge."""
    task: float
    """It asks to have something done. Facts help, and old passages rarely do."""
    past: float
    """It asks about the user, people they know or earlier events. Passages are needed."""
    profile: float
    """It asks for all that is known of the user."""
    statement: float
    """It tells something and asks for nothing."""


# These give the class of each label in the examples.
_SENTENCE_CLASSES = {
    **{name: name for name in SentenceKind._fields},
    **dict.fromkeys(("edit", "general", "task", "past", "profile"), "request"),
    "chat": "passing",
}
_TURN_CLASSES = {
    **{name: name for name in TurnKind._fields},
    **dict.fromkeys(("chat", "general"), "no_memory"),
    **dict.fromkeys(("fact", "constraint", "change", "instruction"), "statement"),
    **dict.fromkeys(("edit", "frame"), "task"),
}


@dataclass(frozen=True, eq=False)
class FactModel:
    features: Features
    sentences: Classifier
    subjects: Classifier
    turns: Classifier
    reads_all_scripts: bool

    @classmethod
    def fit(cls, encoder: Encoder) -> Self:
        """Embeds the examples, which takes a few seconds, and fits the classifiers on them."""
        examples = read_examples()
        texts = [example.text for example in examples]
        passages = queries = embed(encoder, texts)
        if not np.allclose(encoder.encode_query(texts[0]), embed(encoder, texts[:1])[0], atol=1e-3):
            queries = np.array([encoder.encode_query(text) for text in texts])
        features = Features.fit(texts, passages)
        sentences, turns = features.of(texts, passages), features.of(texts, queries)
        return cls(
            features,
            _fit(examples, sentences, _SENTENCE_CLASSES, SentenceKind, tuning.SENTENCE_PENALTY),
            _fit_subjects(examples, features.of_meaning(passages), features.of_meaning(queries)),
            _fit(examples, turns, _TURN_CLASSES, TurnKind, tuning.TURN_PENALTY),
            _reads_all_scripts(encoder),
        )

    def can_read(self, text: str) -> bool:
        """Tells whether the vector of this text says anything about its meaning."""
        return self.reads_all_scripts or is_latin(text)

    def classify_sentences(self, texts: Sequence[str], vectors: Floats) -> list[SentenceKind]:
        rows = self.sentences.probabilities(self.features.of(texts, vectors))
        return [SentenceKind(*row) for row in rows.tolist()]

    def classify_subjects(self, vectors: Floats) -> Floats:
        """Returns the probability of each subject, such as food or work, for each vector."""
        return self.subjects.probabilities(self.features.of_meaning(vectors))

    def classify_turn(self, text: str, vector: Floats) -> TurnKind:
        """Classifies a query. One that the model cannot read is assumed to need passages."""
        if not self.can_read(text):
            return TurnKind(no_memory=0.0, task=0.0, past=1.0, profile=0.0, statement=0.0)
        odds = self.turns.probabilities(self.features.of([text], vector[None]))[0]
        if english.REQUEST.match(text) or has_arithmetic(text):
            # "Have I met her?" is close to "I have met her" in meaning, but is no statement.
            odds[TurnKind._fields.index("statement")] = 0
        return TurnKind(*(odds / odds.sum()).tolist())

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        mean, spread, vocabulary = self.features
        for array in (VERSION, mean, spread, list(vocabulary), self.reads_all_scripts):
            np.save(buffer, np.asarray(array))
        for classifier in (self.sentences, self.subjects, self.turns):
            np.save(buffer, classifier.weights)
            np.save(buffer, classifier.bias)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, saved: bytes) -> Self:
        """Raises ValueError if the bytes are cut short or were saved by another version."""
        buffer = io.BytesIO(saved)
        try:
            if str(np.load(buffer)) != VERSION:
                raise ValueError("This fact model was saved by another version. Fit it again.")
            mean, spread, words, reads_all_scripts = (np.load(buffer) for _ in range(4))
            classifiers = [Classifier(np.load(buffer), np.load(buffer)) for _ in range(3)]
        except EOFError as error:
            raise ValueError("This saved fact model is incomplete. Fit it again.") from error
        vocabulary = {word: column for column, word in enumerate(words.tolist())}
        sentences, subjects, turns = classifiers
        features = Features(mean, float(spread), vocabulary)
        return cls(features, sentences, subjects, turns, bool(reads_all_scripts))


def embed(encoder: Encoder, texts: Sequence[str]) -> Floats:
    """Embeds passages in small batches, so that a waiting query is not held up for long."""
    size = encoder.batch_size
    batches = [encoder.encode_passages(texts[at : at + size]) for at in range(0, len(texts), size)]
    return np.concatenate(batches)


def _fit(
    examples: Sequence[Example],
    inputs: Floats,
    classes: Mapping[str, str],
    kind: type[SentenceKind | TurnKind],
    penalty: float,
) -> Classifier:
    rows = [row for row, example in enumerate(examples) if example.label in classes]
    labels = [kind._fields.index(classes[examples[row].label]) for row in rows]
    return Classifier.fit(inputs[rows], labels, penalty)


def _fit_subjects(examples: Sequence[Example], passages: Floats, queries: Floats) -> Classifier:
    """Fits on statements and requests together, which ties "dinner" to "allergic"."""
    subjects = sorted({each for example in examples for each in example.subjects} - {"other"})
    pairs = [
        (row, subjects.index(subject))
        for row, example in enumerate(examples)
        for subject in example.subjects
        if subject in subjects
    ]
    stated = np.array([example.label in ("fact", "constraint", "change") for example in examples])
    inputs = np.where(stated[:, None], passages, queries)[[row for row, _ in pairs]]
    labels = [label for _, label in pairs]
    return Classifier.fit(inputs, labels, tuning.SUBJECT_PENALTY)


def _reads_all_scripts(encoder: Encoder) -> bool:
    originals, *languages = (
        embed(encoder, each) for each in zip(*read_translations(), strict=True)
    )
    nearest = np.array([(translated @ originals.T).argmax(axis=1) for translated in languages])
    return bool((nearest == np.arange(len(originals))).mean() >= tuning.MIN_TRANSLATIONS_MATCHED)
