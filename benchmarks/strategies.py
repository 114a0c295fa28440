"""What a recall costs under each strategy as its session grows, and how much of it repeats."""

import tempfile
from pathlib import Path
from typing import get_args

from benchmarks.wire import Wire, percentile, timed
from longrecall.requests import Strategy
from longrecall.results import Recall
from longrecall.simulation.play import Bill
from longrecall.simulation.script import made_up
from tests.serving import server_process

SIZES = 100, 10_000
STRATEGIES = [name for name in get_args(Strategy) if name != "full"]


def measure(turns=30):
    with tempfile.TemporaryDirectory() as folder, server_process(Path(folder, "data")) as server:
        wire = Wire(server)
        return by_session_length(wire, turns) | {"hybrid_repeated_prefix": repeated_prefix(wire)}


def by_session_length(wire, turns):
    """Each timed recall is the first after a new turn, so it pays for its share of summarising."""
    script = messages_of(max(SIZES) + 2 * turns)
    for size in SIZES:
        # One sentence a message in the long past, so that embedding it does not take all day.
        past = [m | {"content": m["content"].split(". ")[0]} for m in script[: size - 100]]
        wire.add(f"of{size}", "now", past + script[size - 100 : size])
    wire.settle()

    def recall(size, strategy):
        fields = {"session": "now", "strategy": strategy, "budget": 2000}
        return timed(wire.recall, f"of{size}", None, **fields)

    first = recall(max(SIZES), "summary")
    times = {(strategy, size): [] for strategy in STRATEGIES for size in SIZES}
    for turn in range(turns):
        for size in SIZES:
            wire.add(f"of{size}", "now", script[max(SIZES) + 2 * turn - 1 :][:2])
        wire.settle()
        for strategy, size in times:
            times[strategy, size].append(recall(size, strategy))
    figures = {}
    for strategy in STRATEGIES:
        short, long = (percentile(times[strategy, size]) for size in SIZES)
        figures[strategy] = {
            "ms_at_100": short,
            "ms_at_10000": long,
            "ratio": round(long / short, 2),
        }
    return figures | {"first_summary_of_10000_ms": round(first)}


def repeated_prefix(wire, turns=500):
    """The share of all prompt tokens that began the prompt before too."""
    bill, script = Bill(), messages_of(2 * turns)
    for turn in range(turns):
        wire.add("cached", "now", script[max(2 * turn - 1, 0) : 2 * turn + 1])
        fields = {"session": "now", "strategy": "hybrid", "layout": "cache"}
        bill.add(Recall(**wire.recall("cached", None, **fields)))
    return round(bill.repeated / bill.tokens, 3)


def messages_of(count):
    return [{"role": m.role, "content": m.content} for m in made_up(count).messages]
