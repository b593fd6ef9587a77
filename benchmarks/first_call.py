"""What a Python process pays at its first call: after installing, when numba compiles, and from then on.

Each case starts with an empty cache, and together they reach every compiled kernel.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

from benchmarks import Timing, best_time

SMOOTH = 2000  # so many rows of θ give each round its own
STEPWISE = ["linear-thompson", "top-two", "lingape", "bayes-gap", "ucb-e", "p1", "continuous-rejects"]
COINS = {"noise_kind": "bernoulli"}
TILTED, ANNEALED = {"method": "importance"}, {"method": "annealing", "trials": None, "max_trials": 500}


def on_arms(count: int, dimension: int, call: str) -> str:
    arms = f"np.random.default_rng(0).normal(size=({count}, {dimension}))"
    return f"import adjbai, numpy as np; X = {arms}; adjbai.{call}"


def estimate(algorithm: str, segments: int = 1, arms: int = 6, **options: object) -> str:
    theta = f"(np.sin(np.arange({segments}))[:, None] + X[0]) / 30"
    settings = {"trials": 100} | options
    inputs = f"X, {theta}"
    if "noise_kind" in options:  # An intercept puts the chances near 1/2.
        inputs = f"np.insert(X, 3, 1, axis=1), np.insert({theta}, 3, 0.5, axis=1)"
    return on_arms(arms, 3, f"error_probability({inputs}, {SMOOTH}, {algorithm!r}, **{settings})")


CALLS = {
    "import adjbai": "import adjbai",
    "a design for 6 arms": on_arms(6, 3, "optimal_design(X)"),
    "adjacency of 200 arms": on_arms(200, 6, "adjacency(X)"),
    "a plan in blocks": on_arms(6, 3, "assign(X, 600, blocks=True)"),
    "the worst drift": on_arms(6, 3, "environment('worst-drift', X, 2000, 0.1)"),
    "an estimate under constant θ": estimate("adjacent-bai"),
    "an estimate on two segments": estimate("adjacent-bai", 2, **TILTED),
    "an estimate under smooth drift": estimate("adjacent-bai", SMOOTH, **TILTED),
    "the same with 0/1 rewards": estimate("adjacent-bai", SMOOTH, **TILTED, **COINS),
    "adjacent-p1 on two segments": estimate("adjacent-p1", 2),
    "adjacent-p1 under smooth drift": estimate("adjacent-p1", SMOOTH),
    "p1-rage on 12 arms": estimate("p1-rage", arms=12),
    "linear-exploration on 12 arms": estimate("linear-exploration", arms=12),
    "p1-rage on 12 arms under smooth drift": estimate("p1-rage", SMOOTH, arms=12),
    "annealing of p1-rage on 12 arms and two segments": estimate("p1-rage", 2, arms=12, **ANNEALED),
    "annealing of adjacent-p1 on two segments": estimate("adjacent-p1", 2, **ANNEALED),
    "the same under smooth drift, with 0/1 rewards": estimate("adjacent-p1", SMOOTH, **ANNEALED, **COINS),
    **{f"{name} on 12 arms": estimate(name, arms=12) for name in STEPWISE},
}


def run() -> Iterator[Timing]:
    for case, code in CALLS.items():
        with tempfile.TemporaryDirectory() as cache:
            env = os.environ | {"NUMBA_CACHE_DIR": cache}
            call = partial(subprocess.run, [sys.executable, "-c", code], env=env, check=True)
            first = best_time(call, 1)
            yield Timing(case, best_time(call, 2), remark=f"{first:.2g} s the first time")
