"""How many threads are worth starting."""

import joblib  # type: ignore[import-untyped]


def usable_cores() -> int:
    """At least 1. Unlike `os.cpu_count`, it heeds CPU affinity and a container's CPU quota."""
    return int(joblib.cpu_count())
