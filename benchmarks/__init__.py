"""The product beside its baselines. Each topic module defines ``run()``, which yields ``Timing``s."""

import time
from collections.abc import Callable
from typing import NamedTuple


class Timing(NamedTuple):
    case: str
    seconds: float
    baseline: str = ""
    baseline_seconds: float | None = None
    remark: str = ""


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The least wall time of several calls, which leaves out compilation and other warm-up."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
