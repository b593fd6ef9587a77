"""Published error rates of the algorithms that ignore features, with as many trials as their papers ran."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

import adjbai
from benchmarks import Timing

BEHIND = np.arange(40)
# Khair and Komiyama, Table 1: the means, T, and the rates in percent of the schedules h1 and h2.
SCHEDULES = {
    "linear means": (1 - 0.05 * BEHIND, 6000, 9.92, 18.05),
    "square-root means": (1 - np.sqrt(BEHIND) / 10, 4000, 7.72, 7.45),
    "one group of rivals": ([1] + [0.8] * 39, 8000, 15.88, 4.98),
    "two close rivals": ([1, 0.8, 0.8] + [0] * 37, 1500, 1.76, 5.08),
}
# Wang et al. (2023), Appendix K: the same for the conservative and the aggressive rule, with 0/1 rewards.
RULES = {
    "linear means": (0.75 - BEHIND[:10] / 20, 3600, 1.04, 0.81),
    "one group of rivals": ([0.5] + [0.45] * 9, 6400, 7.29, 7.37),
}


def row(
    case: str, algorithm: dict[str, str], means: Any, budget: int, published: float, **keys: Any
) -> Timing:
    start = time.process_time()
    estimate = adjbai.error_probability(np.eye(len(means)), means, budget, algorithm, **keys)
    remark = f"{100 * estimate.error:.2f}% against the published {published}%"
    return Timing(f"{', '.join(algorithm.values())}, {case}", time.process_time() - start, remark=remark)


def run() -> Iterator[Timing]:
    for case, (means, budget, *rates) in SCHEDULES.items():
        for schedule, rate in zip(["h1", "h2"], rates, strict=True):
            yield row(
                case, {"name": "successive-rejects", "schedule": schedule}, means, budget, rate, trials=10_000
            )
    for case, (means, budget, *rates) in RULES.items():
        for rule, rate in zip(["conservative", "aggressive"], rates, strict=True):
            algorithm = {"name": "continuous-rejects", "rule": rule}
            yield row(case, algorithm, means, budget, rate, trials=40_000, noise_kind="bernoulli")
