"""The strategies. Each is a preset of the settings by which `budget.py` fills a prompt."""

from dataclasses import dataclass, replace

from longrecall import limits
from longrecall.requests import HYBRID_KEEPS, Layout, RecallRequest, Strategy

_HYBRID_STEP = 10


@dataclass(frozen=True)
class StrategyConfig:
    recent: int = limits.BUDGET
    """The most messages that stay verbatim; with `fold_at`, those that a fold keeps."""
    top_k: int | None = 0
    """The most passages that are recalled. None means as many as fit."""
    whole: bool = False
    """Nothing may be left out or cut."""
    summarises: bool = False
    fold_at: int | None = None
    """The window grows until it has this many messages, or the prompt `fold_tokens`."""
    fold_tokens: int = 0
    budget: int = 0
    elastic: bool = False
    """The budget grows by what the system prompt, tool definitions and newest turn take."""
    recall_budget: int = 0
    fact_budget: int = 0
    summary_budget: int = 0
    layout: Layout = "chronological"

    @property
    def memory_budget(self) -> int:
        return self.recall_budget + self.fact_budget


_PRESETS: dict[Strategy, StrategyConfig] = {
    "full": StrategyConfig(whole=True),
    "window": StrategyConfig(recent=20),
    "truncate": StrategyConfig(),
    "summary": StrategyConfig(recent=10, summarises=True),
    "hybrid": StrategyConfig(
        recent=HYBRID_KEEPS, summarises=True, fold_at=HYBRID_KEEPS + _HYBRID_STEP
    ),
    "recall": StrategyConfig(top_k=None, fact_budget=500),
}


def strategy_config(request: RecallRequest, *, elastic: bool = False) -> StrategyConfig:
    preset = _PRESETS[request.strategy]
    recent = preset.recent if request.recent is None or preset.whole else request.recent
    top_k = preset.top_k if request.top_k is None else request.top_k
    return replace(
        preset,
        recent=recent,
        top_k=top_k,
        fold_at=preset.fold_at and (request.fold_at or recent + _HYBRID_STEP),
        fold_tokens=int(request.budget * request.fold_share),
        budget=request.budget,
        elastic=elastic,
        recall_budget=0 if top_k == 0 else request.recall_budget,
        fact_budget=preset.fact_budget if request.fact_budget is None else request.fact_budget,
        summary_budget=request.summary_budget or min(500, request.budget // 4),
        layout=request.layout,
    )
