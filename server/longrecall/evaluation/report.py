"""An evaluation's scores as figures, as a table and as a plot."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel, Field
from rich import box
from rich.table import Table
from rich.text import Text

from longrecall.evaluation.trial import METHODS, TOP_K, Score


class Row(BaseModel):
    method: str
    category: str | None = Field(description="None for all the questions.")
    questions: int
    recall_at_10: float
    recall_in: dict[int, float] = Field(description="By budget, in percent.")
    tokens_spent: dict[int, float]


def summarise(scores: Sequence[Score], budgets: Sequence[int]) -> list[Row]:
    """Returns, for each method, a row for all questions and then one for each category."""
    categories = [None, *sorted({score.category for score in scores})]
    return [
        _row(
            [s for s in scores if s.method == method and each in (None, s.category)], each, budgets
        )
        for method in METHODS
        for each in categories
    ]


def _row(scores: Sequence[Score], category: str | None, budgets: Sequence[int]) -> Row:
    places = list(enumerate(budgets))
    return Row(
        method=scores[0].method,
        category=category,
        questions=len(scores),
        recall_at_10=round(100 * fmean(s.in_top for s in scores), 1),
        recall_in={b: round(100 * fmean(s.in_budgets[i] for s in scores), 1) for i, b in places},
        tokens_spent={b: round(fmean(s.tokens[i] for s in scores)) for i, b in places},
    )


def table(name: str, rows: Sequence[Row]) -> Table:
    """Shows the baselines in total, and longrecall by category too."""
    title = Text(f"{_printable(name)}: % of evidence in the top {TOP_K}, and by budget in tokens")
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column(overflow="fold")
    for heading in "questions", f"top {TOP_K}", *(f"{b:,}" for b in rows[0].recall_in):
        table.add_column(heading, justify="right", no_wrap=True)
    several = len({row.category for row in rows}) > 2
    for row in rows:
        if row.category is None or (several and row.method == METHODS[0]):
            label = row.method if row.category is None else f"  {_printable(row.category)}"
            figures = [f"{figure:.1f}" for figure in (row.recall_at_10, *row.recall_in.values())]
            style = "bold" if row is rows[0] else None
            table.add_row(Text(label), str(row.questions), *figures, style=style)
        if row.category is None and row.method == METHODS[0]:
            spent = [f"{tokens:,.0f}" for tokens in row.tokens_spent.values()]
            table.add_row("  (tokens spent)", "", "", *spent)
    return table


def plot(sets: Mapping[str, Sequence[Row]], path: Path) -> None:
    """Draws recall against budget, in a panel for each set."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(max(3.6 * len(sets), 5), 3.6), dpi=150, layout="constrained")
    panels = figure.subplots(1, len(sets), sharey=True, squeeze=False)[0]
    for panel, (name, rows) in zip(panels, sets.items(), strict=True):
        totals = [row for row in rows if row.category is None]
        for row, colour, marker in zip(totals, ("C0", "C1", "C7"), "os^", strict=True):
            budgets, recalls = list(row.recall_in), list(row.recall_in.values())
            panel.plot(budgets, recalls, color=colour, marker=marker, label=row.method)
        panel.set_title(f"{name} ({totals[0].questions} questions)", parse_math=False)
        panel.set(xscale="log", xlabel="Budget in tokens", ylim=(0, 100))
        panel.set_xticks(budgets, [f"{budget:,}" for budget in budgets])
        panel.minorticks_off()
        panel.grid(alpha=0.3)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Evidence recalled (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path)


def _printable(text: str) -> str:
    return text if text.isprintable() else ascii(text)
