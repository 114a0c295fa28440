"""Every number that retrieval and ranking use, from weights.json."""

import json
from pathlib import Path
from typing import NamedTuple

WEIGHTS_FILE = Path(__file__).with_suffix(".json")


class Weights(NamedTuple):
    """`benchmarks/fit.py` fits the first two sections. The others are set by hand."""

    signals: dict[str, float]
    confidence: dict[str, float]
    set_signals: dict[str, float]
    """Weights of signals whose cases the histories for fitting lack, or favour unduly."""
    in_a_statement: dict[str, float]
    """Factors on the signals' weights, for a query that tells something and asks nothing."""
    retrieval: dict[str, int]
    expansion: dict[str, float]
    matching: dict[str, float]
    corrections: dict[str, float]
    selection: dict[str, float]
    forgetting: dict[str, float]


WEIGHTS = Weights(**json.loads(WEIGHTS_FILE.read_bytes()))
