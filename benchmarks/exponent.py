"""``error_exponent`` against exact rates, and its time. The topic takes about five minutes."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

import adjbai
from benchmarks import Timing
from tests.oracles.rejects import halving_rate, rejects_rate

GAPS = np.round(np.linspace(0.1, 0.3, 15), 3)
SOARE = adjbai.family("soare", d=4, omega=0.7)


def measured(case: str, arms: Any, theta: Any, algorithm: str, exact_rate: float | None = None) -> Timing:
    start = time.process_time()
    found = adjbai.error_exponent(arms, theta, algorithm)
    half_width = (found.constant_high - found.constant_low) / 2 / found.constant
    remark = f"c = {found.constant:.4g} ± {half_width:.1%}"
    if exact_rate:
        remark += f"; {found.rate / exact_rate - 1:+.2%} from the exact rate"
    return Timing(f"{algorithm}, {case}", time.process_time() - start, remark=remark)


def run() -> Iterator[Timing]:
    adjbai.error_probability(SOARE, SOARE[0], 20_000, "p1-rage", method="annealing", max_trials=1)  # compiles
    theta = -np.r_[0, GAPS]
    yield measured("16 arms", np.eye(16), theta, "sequential-halving", halving_rate(GAPS))
    yield measured("16 arms", np.eye(16), theta, "successive-rejects", rejects_rate(GAPS))
    yield measured("16 arms", np.eye(16), theta, "gse")
    (tight_mean,) = adjbai.environment("stationary", SOARE, 1000, 0.1)
    for algorithm in "peace-xy", "p1-rage", "adjacent-p1":
        yield measured("5 arms around the tight mean", SOARE, tight_mean, algorithm)
