"""Every algorithm in every environment and noise kind, and the same job at ten times its size."""

import itertools
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

import adjbai
from adjbai.core.algorithms.catalogue import ALGORITHMS, PRESETS
from adjbai.core.environments.kinds import KINDS
from adjbai.core.geometry.families import FAMILIES
from adjbai.core.simulation.simulation import prepare_simulation
from adjbai.core.study.grid import Grid
from adjbai.study_file.loading import load_study
from benchmarks import Timing, best_time
from benchmarks.annealing import IN_PHASES
from tests.local_study import local_results

NOISE_KINDS = ("gaussian", "rademacher", "bernoulli")
TRIALS, ROUNDS = 500, 5_000
GAP = 0.001  # small enough for the success probabilities of Bernoulli rewards to stay in [0, 1]


def matrix() -> Iterator[Timing]:
    """A row for each kind of algorithm, with its slowest combination. A time includes preparing the cell."""
    keys: dict[str, Any] = {kind: {"amplitude": 0.2} for kind in ("switch", "ramp", "sinusoid")}
    keys["custom"] = {"theta": np.random.default_rng(1).normal(0.1, 0.02, (50, 4))}
    environments = {
        f"{kind}, {noise}": {"kind": kind, "noise_kind": noise, **keys.get(kind, {})}
        | ({"baseline": 0.5} if noise == "bernoulli" else {})
        for kind, noise in itertools.product(KINDS, NOISE_KINDS)
        if kind != "adversary"  # its search has rows of its own
    }
    arms = FAMILIES["sphere"](K=9, d=4, seed=11)
    study = {"T": ROUNDS, "delta": GAP, "arm_sets": {"sphere": {"arms": arms}}, "environments": environments}
    names = [*PRESETS, *ALGORITHMS.keys() - {"static"}]
    grid = Grid(load_study(study | {"algorithms": names, "trials": {"method": "plain", "count": TRIALS}}))
    arm_set = adjbai.ArmSet(arms)

    def simulate(algorithm: str, environment: str) -> None:
        prepare_simulation(grid.cell(arm_set, "sphere", ROUNDS, GAP, algorithm, environment)).finish(
            grid.study.trials
        )

    in_steps = [name for name in names if name not in PRESETS and name not in IN_PHASES]
    for kind, algorithms in [("non-adaptive", PRESETS), ("in phases", IN_PHASES), ("in steps", in_steps)]:
        times = {
            f"{algorithm}, {label}": best_time(partial(simulate, algorithm, label), 2) / TRIALS
            for algorithm, label in itertools.product(algorithms, environments)
            if algorithm != "oracle" or "hard-pair" not in label
        }
        slowest = max(times, key=times.__getitem__)
        remark = f"median of {len(times)}; slowest {times[slowest] * 1e6:,.0f} µs ({slowest})"
        yield Timing(f"a trial, {kind}", float(np.median(list(times.values()))), remark=remark)


def searches() -> Iterator[Timing]:
    """The adversary's search, with its default budget of 60 s."""
    for algorithm, count in [("p1-rage", 10), ("adjacent-p1", 10), ("adjacent-p1", 100)]:
        arms = FAMILIES["sphere"](K=count, d=4, seed=11)
        start = time.perf_counter()
        adjbai.environment("adversary", arms, ROUNDS, 0.02, algorithm)
        yield Timing(f"the adversary of {algorithm}, {count} arms", time.perf_counter() - start)


def corners() -> Iterator[Timing]:
    """From the arms to the estimate of a rare error under a switch, at the ends of the range of sizes."""
    for shape in [(2, 2), (2000, 2), (2000, 8), (300, 30), (150, 100), (2000, 100)]:
        arms = FAMILIES["gaussian"](*shape, seed=23)
        longest = arms[np.linalg.norm(arms, axis=1).argmax()]
        work = estimate(arms, longest + np.array([[0.1], [-0.1]]), 10**6)
        yield Timing(
            "hull, design and rare error, {:,} arms in {} dimensions".format(*shape), best_time(work, 1)
        )


def tenfold(case: str, job: Callable[[int], Callable[[], object]], size: int) -> Timing:
    """The time at ten times ``size``, and how much the time and the peak of traced memory grew."""
    times, peaks = [], []
    for work in (job(size), job(10 * size)):
        times.append(best_time(work, 2 if not times else 1))
        tracemalloc.start()
        work()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    growth = f"time ×{times[1] / times[0]:.1f}, memory ×{peaks[1] / peaks[0]:.1f} ({peaks[1] / 1e6:,.0f} MB)"
    return Timing(case.format(f"{size:,} → {10 * size:,}"), times[1], remark=growth)


def estimate(arms: np.ndarray, theta: np.ndarray, budget: int, **options: Any) -> Callable[[], object]:
    return partial(adjbai.error_probability, arms, theta, budget, **options)


def wave(budget: int) -> np.ndarray:
    return np.c_[np.sqrt(2_000 / budget) + np.sin(np.arange(budget) * 20 / budget) / 2, np.zeros((budget, 2))]


def switching(arms: np.ndarray) -> Callable[[], object]:
    return estimate(arms, arms[0] + [[0.1], [-0.1]], 10**5)


def many_cells(cells: int) -> xr.Dataset:
    """The 100 cells of a real study, repeated under other labels."""
    study = {"T": {"from": 500, "to": 10**5, "points": 10}, "delta": list(np.linspace(0.05, 0.14, 10))}
    results = local_results(study | {"arm_sets": {"circle": {"family": "circle", "K": 8}}})
    return results.isel(arm_set=[0] * (cells // 100)).assign_coords(
        arm_set=list(map(str, range(cells // 100)))
    )


def run() -> Iterator[Timing]:
    yield from matrix()
    yield from searches()
    yield from corners()
    three, sphere = np.eye(3), FAMILIES["sphere"]
    halves = np.array([[0.3, 0.5, 0], [0.4, -0.5, 0]]) / 100
    jobs: list[tuple[str, Callable[[int], Callable[[], object]], int]] = [
        ("plain trials, {}", lambda n: estimate(three, halves, 10**4, method="plain", trials=n), 10**6),
        (
            "plain, smooth drift, T = {}",
            lambda n: estimate(three, wave(n), n, method="plain", trials=200),
            10**5,
        ),
        ("rare error, smooth drift, T = {}", lambda n: estimate(three, wave(n), n), 10**5),
        ("rare error, two segments, T = {}", lambda n: estimate(three, halves, n), 10**7),
        (
            "p1-rage, two segments, T = {}",
            lambda n: estimate(three, halves, n, algorithm="p1-rage", trials=10**4),
            10**7,
        ),
        ("rare error with hull and design, {} arms in 3 dimensions", lambda n: switching(sphere(n, 3)), 200),
        ("the same, a basis of {} dimensions", lambda n: switching(np.eye(n)), 10),
        ("summary of {} cells", lambda n: partial(adjbai.summarize, many_cells(n)), 10_000),
    ]
    for job in jobs:
        yield tenfold(*job)
    with tempfile.TemporaryDirectory() as folder:
        for cells in (10_000, 100_000):
            work = partial(adjbai.write_report, many_cells(cells), folder)
            yield Timing(f"report of {cells:,} cells", best_time(work, 1))
