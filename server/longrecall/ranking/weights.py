"""The fitted numbers, as `benchmarks/fit.py` wrote them."""

import json
from pathlib import Path
from typing import NamedTuple

WEIGHTS_FILE = Path(__file__).with_suffix(".json")


class Weights(NamedTuple):
    signals: dict[str, float]
    confidence: dict[str, float]


WEIGHTS = Weights(**json.loads(WEIGHTS_FILE.read_bytes()))
