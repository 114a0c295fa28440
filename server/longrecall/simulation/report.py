"""A simulation's rows as a table and as a plot."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.table import Table

from longrecall.simulation.play import SETUPS, Row

_NUMBERS = "Tokens\na turn", "Repeated\nprefix", "Cost\nso far", "With\ncaching", "Facts\nkept"


def table(rows: Sequence[Row]) -> Table:
    result = Table("Message", "Strategy", box=box.SIMPLE_HEAD)
    for heading in _NUMBERS:
        result.add_column(heading, justify="right")
    for played, group in itertools.groupby(rows, lambda row: row.messages):
        for number, row in enumerate(group):
            result.add_row(
                "" if number else str(played),
                row.strategy,
                f"{row.mean_tokens:,}",
                f"{row.repeated:.0%}",
                f"${row.cost:.3f}",
                f"${row.cached_cost:.3f}",
                f"{row.facts_kept} of {row.facts}",
            )
        result.add_section()
    return result


def plot(rows: Sequence[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    played = rows[-1].messages
    last = [row for row in rows if row.messages == played]
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    tokens, cost, facts = figure.subplots(1, 3, sharey=True)
    places = range(len(last))
    tokens.bar_label(
        tokens.barh(places, [row.mean_tokens for row in last]), fmt="{:,.0f}", padding=3
    )
    for shift, label, costs in (
        (-0.2, "without caching", [row.cost for row in last]),
        (0.2, "with caching", [row.cached_cost for row in last]),
    ):
        bars = cost.barh([place + shift for place in places], costs, 0.4, label=label)
        cost.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
    facts.bar_label(facts.barh(places, [row.facts_kept for row in last]), padding=3)
    titles = "Tokens a turn", "Cost of all prompts, $", f"Facts kept, of {last[0].facts}"
    for axes, title in zip((tokens, cost, facts), titles, strict=True):
        axes.set(title=title, xticks=[], xmargin=0.2)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    tokens.set_yticks(places, list(SETUPS))
    tokens.invert_yaxis()
    cost.legend(frameon=False, loc="lower right")
    figure.suptitle(f"A conversation of {played} messages")
    figure.savefig(path)
