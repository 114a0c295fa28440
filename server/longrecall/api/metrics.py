"""Prometheus metrics. Their labels are routes and statuses, never ids or text."""

from collections.abc import Mapping

import prometheus_client as prometheus

from longrecall.results import Status

_SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 60)
_TOKENS = (100, 250, 500, 1000, 2000, 4000, 8000, 16_000, 32_000, 128_000)
_GAUGES = {
    "pending": ("backlog_messages", "Messages waiting to be embedded."),
    "failed": ("failed_messages", "Messages that the model failed on."),
    "erasing": ("pending_erasures", "Deletions whose traces are still being wiped."),
}


class Metrics:
    def __init__(self) -> None:
        self._registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self._registry)
        self._latency = prometheus.Histogram(
            "longrecall_request_seconds",
            "Time to answer.",
            ("method", "route"),
            registry=self._registry,
            buckets=_SECONDS,
        )
        self._errors = prometheus.Counter(
            "longrecall_errors",
            "Answers with a status of 400 or more.",
            ("route", "status"),
            registry=self._registry,
        )
        self._tokens = prometheus.Histogram(
            "longrecall_recall_tokens",
            "Tokens of a recalled prompt.",
            registry=self._registry,
            buckets=_TOKENS,
        )
        self._gauges = {
            field: prometheus.Gauge(f"longrecall_{name}", meaning, registry=self._registry)
            for field, (name, meaning) in _GAUGES.items()
        }

    def observe(
        self, method: str, route: str, status: int, seconds: float, counts: Mapping[str, int]
    ) -> None:
        self._latency.labels(method, route).observe(seconds)
        if status >= 400:
            self._errors.labels(route, status).inc()
        if "tokens" in counts:
            self._tokens.observe(counts["tokens"])

    def render(self, status: Status | None) -> bytes:
        for field, gauge in self._gauges.items():
            gauge.set(getattr(status, field) if status else float("nan"))
        return prometheus.generate_latest(self._registry)
