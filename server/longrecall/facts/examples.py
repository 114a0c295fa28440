"""Reads the example sentences on which the classifiers are fitted."""

import hashlib
from pathlib import Path
from typing import NamedTuple

_DATA = Path(__file__).parents[1] / "text" / "english"
_EXAMPLES = _DATA / "fact-examples.txt"
_TRANSLATIONS = _DATA / "fact-translations.txt"


class Example(NamedTuple):
    text: str
    label: str
    subjects: tuple[str, ...]
    """An example may bear on several subjects, as diabetes does on health and food, or on none."""


def read_examples() -> list[Example]:
    examples = []
    label, subjects = "", list[str]()
    for line in _lines(_EXAMPLES):
        if line.startswith("["):
            label, *subjects = line.strip("[]").split()
        else:
            examples.append(Example(line, label, tuple(subjects)))
    return examples


def read_translations() -> list[list[str]]:
    """Returns rows that hold an English sentence and then its translations."""
    return [line.split("|") for line in _lines(_TRANSLATIONS)]


def examples_digest() -> str:
    lines = _lines(_EXAMPLES) + _lines(_TRANSLATIONS)
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]


def _lines(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]
