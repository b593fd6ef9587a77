"""The cost of a trial of each algorithm beside NumPy's for a static one, with every design solve counted."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import adjbai
from adjbai.core.algorithms import subsets
from adjbai.core.geometry.families import gaussian, soare, sphere
from benchmarks import Timing, best_time
from benchmarks.sampling import ROUNDS, numpy_seconds

PUBLISHED = ["g-bai", "p1-rage", "p1-peace", "mixed-peace", "peace-xy", "od-linbai"]
OTHERS = [
    "peace",
    "linear-exploration",
    "gse",
    "sequential-halving",
    "successive-rejects",
    "adjacent-blocked",
    "adjacent-p1",
]
SOLVING = [*PUBLISHED[1:], "linear-exploration", "gse", "adjacent-p1"]


def rows(case: str, arms: np.ndarray, thetas: np.ndarray, names: list[str], trials: int) -> Iterator[Timing]:
    baseline = numpy_seconds(arms, thetas)
    for name in names:
        estimate = partial(adjbai.error_probability, arms, thetas, algorithm=name, method="plain")
        estimate(trials=1)  # loads the compiled samplers
        subsets.shared.cache_clear()
        seconds = best_time(partial(estimate, trials=trials), repeats=1) / trials
        yield Timing(f"trial, {name}, {case}", seconds, "NumPy, static", baseline, f"{trials:,} trials")


def run() -> Iterator[Timing]:
    wave = np.sin(2 * np.pi * np.arange(ROUNDS) / 200)
    thetas = np.zeros((ROUNDS, 10))
    thetas[:, 0], thetas[:, 9] = 0.3, 0.5 - 9 * wave
    case = "Soare arms, smooth drift, T = 10⁴"
    yield from rows(case, soare(10, 0.5), thetas, PUBLISHED, 50_000)
    yield from rows(case, soare(10, 0.5), thetas, OTHERS, 10_000)
    # With this many arms few subsets come twice, so the solves are the cost.
    thetas = 0.3 + np.outer(wave, np.eye(5)[0])
    yield from rows("50 arms in 5 dimensions", gaussian(50, 5), thetas, SOLVING, 1000)
    # On a sphere many arms stay in the running, and the designs have large supports.
    thetas = 0.1 + np.outer(wave, np.eye(15)[0])
    yield from rows("200 arms in 15 dimensions", sphere(200, 15), thetas, SOLVING, 16)
